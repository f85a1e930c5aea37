"""A training loop for endless data: so many steps, on a cosine, with averaged weights. It resumes."""

import io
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

from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline_train.training.plan import STATE_FILE

log = logging.getLogger(__name__)

WARM_UP_SHARE, LAST_RATE_SHARE = 0.03, 0.01
AVERAGED_SHARE = 0.03
"""Of the steps so far: about so many count in the averaged weights."""
SAVE_EVERY_S = 30
ECHO_BATCHES = 200

Batch = dict[str, Tensor]


@dataclass(frozen=True, slots=True)
class Run:
    """Where a network is trained, and for how long: until the steps or the minutes are used up."""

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


def fit(model: nn.Module, optimiser: torch.optim.Optimizer, loss_of: Callable[[], Tensor], run: Run) -> None:
    """Leaves the averaged weights in `model`. `loss_of` gives the loss on the next batch."""
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    average = AveragedModel(model, multi_avg_fn=_running_average, use_buffers=True)
    rates = [group["lr"] for group in optimiser.param_groups]
    step, seconds = _resume(run, model, average, optimiser)
    torch.manual_seed(run.seed + step)
    started_s, saved_s, losses = time.monotonic() - seconds, seconds, []
    model.train()
    while (progress := max(step / run.steps, seconds / 60 / run.minutes)) < 1:
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * _rate_share(max(progress, 1 / run.steps))
        optimiser.zero_grad()
        loss = loss_of()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimiser.step()
        average.update_parameters(model)
        losses.append(loss.detach())
        step, seconds = step + 1, time.monotonic() - started_s
        if seconds - saved_s > SAVE_EVERY_S:
            _report(run, step, seconds, torch.stack(losses).mean().item())
            _save(run, model, average, optimiser, step, seconds)
            saved_s, losses = seconds, []
    _save(run, model, average, optimiser, step, seconds)
    log.info("%s: %d steps of %d pictures", run.folder, step, run.batch)
    model.load_state_dict(average.module.state_dict())
    model.eval()


def _rate_share(progress: float) -> float:
    cosine = (1 + math.cos(math.pi * progress)) / 2
    return min(progress / WARM_UP_SHARE, 1) * (LAST_RATE_SHARE + (1 - LAST_RATE_SHARE) * cosine)


def _running_average(averaged: Any, latest: Any, count: Any) -> None:
    if averaged[0].is_floating_point():
        torch._foreach_lerp_(averaged, latest, 1 / (1 + AVERAGED_SHARE * int(count)))


def _report(run: Run, step: int, seconds: float, loss: float) -> None:
    if not math.isfinite(loss):
        raise PicklineError(f"The loss diverged by step {step}. Run the same command to try it again.")
    log.info("%s: step %d, %.0f s, loss %.3f", run.folder, step, seconds, loss)


def _save(
    run: Run, model: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer, step: int, seconds: float
) -> None:
    parts = {"model": model.state_dict(), "average": average.state_dict(), "optimiser": optimiser.state_dict()}
    buffer = io.BytesIO()
    torch.save(parts | {"step": step, "seconds": seconds}, buffer)
    write_whole(run.folder / STATE_FILE, buffer.getvalue())


def _resume(run: Run, model: nn.Module, average: nn.Module, optimiser: torch.optim.Optimizer) -> tuple[int, float]:
    """The steps and the seconds that are done already."""
    if not (run.folder / STATE_FILE).exists():
        return 0, 0
    state = torch.load(run.folder / STATE_FILE, run.device, weights_only=True)
    model.load_state_dict(state["model"])
    average.load_state_dict(state["average"])
    optimiser.load_state_dict(state["optimiser"])
    return state["step"], state["seconds"]
