"""The state from which a stopped run resumes. It holds tensors and numbers only, and no pickled code."""

import math
import pickle
from pathlib import Path
from typing import Any

import torch

from pickline.errors import PicklineError
from pickline.files import writing_whole

STATE_FILE = "resume.pt"


def save_state(folder: Path, state: dict[str, Any]) -> None:
    with writing_whole(folder / STATE_FILE) as file:
        torch.save(state, file)


def load_state(folder: Path, device: torch.device | str = "cpu") -> dict[str, Any] | None:
    """None for a run that has saved nothing yet."""
    path = folder / STATE_FILE
    if not path.exists():
        return None
    try:
        state: dict[str, Any] = torch.load(path, device, weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, OSError) as error:
        raise PicklineError(
            f"{path} cannot be read, so the run cannot be resumed.\nDelete that file to train again from the start."
        ) from error
    return state


def require_finite(loss: float, when: str) -> None:
    """Call it before saving, so that the last sound state stays."""
    if not math.isfinite(loss):
        raise PicklineError(f"The loss diverged {when}. Run the same command to go on from the last saved state.")
