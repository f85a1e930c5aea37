"""How a stopwatch hears of a frame's stages."""

from collections.abc import Sequence
from typing import Protocol


class StageTimer(Protocol):
    def __call__(self, stage: str, pieces: Sequence[str] = ()) -> None:
        """Told of each stage as it ends, with the ids of the pieces that came out of it."""


def no_timer(stage: str, pieces: Sequence[str] = ()) -> None:
    """For when nobody is timing."""
