"""A training loop for endless data: so many steps, on a cosine, with averaged weights. It resumes.

`pickline train` has Ultralytics' loop, which goes by epochs of a fixed set of photos and keeps the best on held-out
ones. Composed pictures have no epochs and need no choice of a checkpoint, so the two share only their parts.
"""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from pickline_train.checkpoints import load_state, require_finite, save_state

log = logging.getLogger(__name__)

WARM_UP_SHARE = 0.03
LAST_RATE_SHARE = 0.01
AVERAGED_SHARE = 0.03
"""Of the steps so far: about so many count in the averaged weights."""
SAVE_EVERY_S = 30
ECHO_BATCHES = 200

Batch = dict[str, Tensor]


@dataclass(frozen=True, slots=True)
class Run:
    """One stage of pretraining: its folder, and its length. It ends when the steps or the minutes are used up."""

    folder: Path
    steps: int
    minutes: float = math.inf
    batch: int = 64
    workers: int | None = None
    seed: int = 0

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def batches(self, dataset: "torch.utils.data.IterableDataset[Batch]") -> Iterator[Batch]:
        """The dataset's own batches, on the device. Beside a GPU, all cores but one compose them."""
        spare_cores = len(os.sched_getaffinity(0)) - 1 if self.device.type == "cuda" else 0
        cv2.setNumThreads(0)
        loader = torch.utils.data.DataLoader(
            dataset,
            batch_size=None,
            num_workers=spare_cores if self.workers is None else self.workers,
            pin_memory=self.device.type == "cuda",
        )
        for batch in loader:
            yield {name: tensor.to(self.device, non_blocking=True) for name, tensor in batch.items()}


def echoed(batches: Iterator[Batch], vary: Callable[[Batch], Batch]) -> Iterator[Batch]:
    """Each batch, and then a variation of an earlier one. Composing a batch takes longer than a GPU's step."""
    earlier: deque[Batch] = deque(maxlen=ECHO_BATCHES)
    for batch in batches:
        earlier.append(batch)
        yield batch
        yield vary(earlier[int(torch.randint(len(earlier), ()))])


def as_input(pixels: Tensor) -> Tensor:
    """From uint8 BGR with the channels last to a network's RGB from 0 to 1."""
    return pixels.flip(3).permute(0, 3, 1, 2) / 255


class _State:
    """All that a stopped run resumes from."""

    def __init__(self, model: nn.Module, optimiser: torch.optim.Optimizer, run: Run) -> None:
        self.average = AveragedModel(model, multi_avg_fn=_running_average, use_buffers=True)
        self.step = 0
        self.seconds = 0.0
        self._folder = run.folder
        self._parts: dict[str, Any] = {"model": model, "average": self.average, "optimiser": optimiser}
        saved = load_state(run.folder, run.device)
        if saved is not None:
            for name, part in self._parts.items():
                part.load_state_dict(saved[name])
            self.step = saved["step"]
            self.seconds = saved["seconds"]

    def save(self, losses: list[Tensor]) -> None:
        """`losses` are those since it was last saved."""
        loss = torch.stack(losses).mean().item()
        require_finite(loss, f"by step {self.step}")
        log.info("%s: step %d, %.0f s, loss %.3f", self._folder, self.step, self.seconds, loss)
        parts = {name: part.state_dict() for name, part in self._parts.items()}
        save_state(self._folder, parts | {"step": self.step, "seconds": self.seconds})


def fit(model: nn.Module, optimiser: torch.optim.Optimizer, loss_of: Callable[[], Tensor], run: Run) -> None:
    """Leaves the averaged weights in `model`. `loss_of` gives the loss on the next batch."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    rates = [group["lr"] for group in optimiser.param_groups]
    state = _State(model, optimiser, run)
    torch.manual_seed(run.seed + state.step)
    started_s = time.monotonic() - state.seconds
    saved_s = state.seconds
    losses = []
    model.train()
    while _progress(state, run) < 1:
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * _rate_share(max(_progress(state, run), 1 / run.steps))
        losses.append(_step(model, optimiser, loss_of))
        state.average.update_parameters(model)
        state.step += 1
        state.seconds = time.monotonic() - started_s
        if state.seconds - saved_s > SAVE_EVERY_S or _progress(state, run) >= 1:
            state.save(losses)
            saved_s = state.seconds
            losses = []
    model.load_state_dict(state.average.module.state_dict())
    model.eval()


def _step(model: nn.Module, optimiser: torch.optim.Optimizer, loss_of: Callable[[], Tensor]) -> Tensor:
    optimiser.zero_grad()
    loss = loss_of()
    loss.backward()  # type: ignore[no-untyped-call]
    nn.utils.clip_grad_norm_(model.parameters(), 10)
    optimiser.step()
    return loss.detach()


def _progress(state: _State, run: Run) -> float:
    return max(state.step / run.steps, state.seconds / 60 / run.minutes)


def _rate_share(progress: float) -> float:
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return min(progress / WARM_UP_SHARE, 1) * (LAST_RATE_SHARE + (1 - LAST_RATE_SHARE) * cosine)


def _running_average(averaged: Any, latest: Any, count: Any) -> None:
    if averaged[0].is_floating_point():
        torch._foreach_lerp_(averaged, latest, 1 / (1 + AVERAGED_SHARE * int(count)))
