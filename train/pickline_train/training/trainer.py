"""Ultralytics' training loop, with pickline's data, networks, measures and checkpoints."""

import json
import math
import os
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from ultralytics.data import build_dataloader
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import LOGGER, RANK
from ultralytics.utils.torch_utils import unwrap_model

from pickline.datasets.metrics.detection import best_threshold
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline_train.checkpoints import STATE_FILE, load_state, require_finite, save_state
from pickline_train.data.label_cleaning import relabelled
from pickline_train.data.scenes import Scenes
from pickline_train.data.targets import BoxTargets, ClassTargets, MaskTargets, Targets
from pickline_train.muon import Muon
from pickline_train.networks.build import class_of, fused
from pickline_train.networks.trainable import Batch
from pickline_train.precision import in_bf16, placed
from pickline_train.training.plan import RELABELLED_FILE, START_FILE, Plan
from pickline_train.training.start import training_photos
from pickline_train.weights import WEIGHTS_FILE, Weights

DISTILLED_SHARE = 1 / 3
"""The teacher's weight falls to 0 over this share of the epochs, so that the pruned network is free to pass it."""
STDOUT = 1
STDERR = 2


class Trainer(DetectionTrainer):
    """The training loop that all tasks share.

    With several GPUs, Ultralytics starts a worker process for each, which rebuilds the trainer from its `args`. So
    `args.data` is the path of the plan, and all else is read from the plan's folder. The worker of rank 0 alone
    measures and saves.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if RANK >= 0:
            # A worker shares the command's standard output, which is kept for the result.
            os.dup2(STDERR, STDOUT)
        super().__init__(*arguments, **options)

    def targets(self) -> Targets:
        raise NotImplementedError

    def samples(self) -> Any:
        """The torch dataset to train on."""
        return Scenes(self.dataset, self.plan.scene_settings, self.targets(), self.args.workers)

    def measured(self, network: Any) -> tuple[Weights, Evaluation]:
        """The weights as they would be saved, and their results on the held-out photos."""
        weights = Weights(network, self.card)
        return weights, Evaluation.of(weights, self.held_out)

    def train(self) -> None:
        try:
            super().train()
        except subprocess.CalledProcessError as error:
            raise PicklineError(
                "The training process of a GPU has failed, and its reason is above. The finished epochs are saved.\n"
                "Run the same command to resume, or add --device 0 to resume on one GPU."
            ) from error

    def check_resume(self, overrides: dict[str, Any]) -> None:
        self.folder = Path(self.args.data).parent
        self.resume = (self.folder / STATE_FILE).exists()
        self.args.resume = self.resume

    def get_dataset(self) -> dict[str, Any]:
        self.plan = Plan.read(self.folder)
        self.dataset, self.held_out = hold_out(training_photos(self.plan))
        if self.plan.clean_labels:
            self.dataset = relabelled(self.dataset, json.loads((self.folder / RELABELLED_FILE).read_bytes()))
        names = dict(enumerate(self.dataset.materials))
        return {"train": self.dataset, "val": self.held_out, "names": names, "nc": len(names), "channels": 3}

    def get_dataloader(self, path: Any, batch_size: int = 16, rank: int = 0, mode: str = "train") -> Any:
        if mode != "train":
            # Ultralytics only counts these, since `validate` reads the photos itself.
            return build_dataloader(self.held_out.photos, batch_size, 0, False, device=self.device)
        samples = self.samples()
        # Batch norm cannot take a last batch of one.
        drop_last = math.ceil(len(samples) / max(self.world_size, 1)) % batch_size == 1
        return build_dataloader(samples, batch_size, self.args.workers, True, rank, drop_last, device=self.device)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        start = Weights.load(self.folder / START_FILE)
        self.card = start.card
        return placed(start.network.train(), self.device)

    def build_optimizer(self, model: Any, lr: float, momentum: float, decay: float, **_: Any) -> torch.optim.AdamW:
        network = unwrap_model(model)
        if network.large:
            return torch.optim.AdamW(network.parameters(), lr, weight_decay=decay, fused=True)
        return Muon(network, lr, momentum, decay)

    def validate(self) -> tuple[dict[str, float] | None, float | None]:
        """Measures the averaged weights on the held-out photos, and saves them if they are the best yet."""
        require_finite(self.loss.item(), f"in epoch {self.epoch + 1}")
        if RANK > 0:
            return None, None
        weights, evaluation = self.measured(self.ema.ema)
        accuracy = evaluation.accuracy()
        LOGGER.info("Held out: " + ", ".join(f"{name} {value:.3f}" for name, value in accuracy.figures.items()))
        if self.best_fitness is None or accuracy.merit >= self.best_fitness:
            self.best_fitness: float | None = accuracy.merit
            weights.card = weights.card.model_copy(update={"held_out": accuracy})
            weights.save(self.folder / WEIGHTS_FILE)
        return accuracy.figures, accuracy.merit

    def save_model(self) -> bool:
        """In place of Ultralytics' own checkpoints, which are pickled code."""
        state = {
            "epoch": self.epoch,
            "best": self.best_fitness,
            "network": unwrap_model(self.model).state_dict(),
            "average": self.ema.ema.state_dict(),
            "updates": self.ema.updates,
            "optimizer": self.optimizer.state_dict(),
        }
        save_state(self.folder, state)
        return True

    def resume_training(self, ckpt: Any) -> None:
        state = load_state(self.folder, self.device)
        if state is None:
            return
        unwrap_model(self.model).load_state_dict(state["network"])
        self.ema.ema.load_state_dict(state["average"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.ema.updates = state["updates"]
        self.best_fitness = state["best"]
        self.start_epoch = state["epoch"] + 1

    def final_eval(self) -> None:
        """The best weights were measured when they were saved."""

    def _handle_nan_recovery(self, epoch: int) -> bool:
        """Ultralytics would load a checkpoint of its own. `validate` has stopped the run by then."""
        return False


class SegmenterTrainer(Trainer):
    """The training loop for a segmenter."""

    def targets(self) -> Targets:
        return ClassTargets(self.dataset.materials, weighted=self.plan.loss == "weighted")


class DetectorTrainer(Trainer):
    """The training loop for a detector. A pruned one also learns from the detector that it was pruned from."""

    teacher: Any = None

    def targets(self) -> Targets:
        return BoxTargets(self.dataset.materials)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        if self.plan.init and self.plan.prunes:
            self.teacher = placed(fused(Weights.load(self.plan.init).network), self.device)
            self.teacher.model[-1].training = True  # its raw outputs, with no decode
        return super().get_model()

    def preprocess_batch(self, batch: Batch) -> Batch:
        batch |= super().preprocess_batch(batch)
        weight = 1 - self.epoch / (DISTILLED_SHARE * self.epochs)
        if self.teacher and weight > 0:
            with torch.no_grad():
                batch["teacher"] = in_bf16(self.teacher, batch["img"], self.teacher.bf16)
            batch["teacher_weight"] = weight
        return batch

    def measured(self, network: Any) -> tuple[Weights, Evaluation]:
        """With the threshold that suits the held-out photos."""
        _, evaluation = super().measured(network)
        min_score = best_threshold(evaluation.photos, evaluation.results, evaluation.materials)
        card = self.card.model_copy(update={"min_score": min_score})
        return Weights(network, card), replace(evaluation, card=card)


class InstanceTrainer(DetectorTrainer):
    """The training loop for an instance model."""

    def targets(self) -> Targets:
        return MaskTargets(self.dataset.materials, class_of(self.plan.architecture).mask_stride)
