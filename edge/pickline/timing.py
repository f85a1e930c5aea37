"""How a stopwatch hears of a frame's stages."""

from collections.abc import Sequence
from typing import Protocol


class StageTimer(Protocol):
    """A callback for the end of each stage. The stage "wake" is no work, but the end of a thread's wait."""

    def __call__(self, stage: str, pieces: Sequence[str] = ()) -> None:
        """`pieces` are the ids of the pieces that came out of the stage."""


def no_timer(stage: str, pieces: Sequence[str] = ()) -> None:
    """For when nobody is timing."""
