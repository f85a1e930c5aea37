"""Ultralytics' training loop, with pickline's data, networks, measures and checkpoints."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import RANK
from ultralytics.utils.torch_utils import init_seeds, unwrap_model

from pickline.datasets.metrics.detection import best_threshold
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline_train.data.label_cleaning import relabelled
from pickline_train.data.scenes import Scenes
from pickline_train.muon import Muon
from pickline_train.networks.architecture import LARGE
from pickline_train.precision import in_bf16, placed
from pickline_train.training.plan import RELABELLED_FILE, START_FILE, STATE_FILE, Plan
from pickline_train.training.start import training_photos
from pickline_train.weights import WEIGHTS_FILE, Network, Weights, fused

TAUGHT_SHARE = 1 / 3
"""The teacher's voice fades over this share of the epochs, so that the pruned network is free to pass it."""


class Trainer(DetectionTrainer):
    """`args.data` is the path of the plan, so that a GPU worker can rebuild the trainer from its args."""

    def check_resume(self, overrides: dict[str, Any]) -> None:
        self.folder = Path(self.args.data).parent
        self.resume = self.args.resume = (self.folder / STATE_FILE).exists()

    def get_dataset(self) -> dict[str, Any]:
        self.plan = Plan.model_validate_json(Path(self.args.data).read_bytes())
        self.learn, self.check = hold_out(training_photos(self.plan))
        if self.plan.clean_labels:
            self.learn = relabelled(self.learn, json.loads((self.folder / RELABELLED_FILE).read_bytes()))
        names = dict(enumerate(self.learn.materials))
        return {"train": self.learn, "val": self.check, "names": names, "nc": len(names), "channels": 3}

    def build_dataset(self, img_path: Any, mode: str = "train", batch: int | None = None) -> Any:
        return Scenes(self.learn, self.plan, self.args.workers) if mode == "train" else self.check.photos

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Network:
        start = Weights.load(self.folder / START_FILE)
        self.card, self.teacher = start.card, None
        if self.plan.init and self.plan.prunes:
            self.teacher = placed(fused(Weights.load(self.plan.init).network), self.device)
            self.teacher.model[-1].training = True  # its raw outputs, with no decode
        placed(start.network.train(), self.device)
        return start.network

    def build_optimizer(self, model: Any, lr: float, momentum: float, decay: float, **_: Any) -> torch.optim.AdamW:
        # On layers this large, Muon's update takes as long as the gradient.
        if self.plan.architecture.base in LARGE:
            return torch.optim.AdamW(model.parameters(), lr, weight_decay=decay, fused=True)
        return Muon(unwrap_model(model), lr, momentum, decay)

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        batch |= super().preprocess_batch(batch)
        weight = 1 - self.epoch / (TAUGHT_SHARE * self.epochs)
        if self.teacher and weight > 0:
            with torch.no_grad():
                batch |= {"teacher": in_bf16(self.teacher, batch["img"], self.teacher.bf16), "teacher_weight": weight}
        return batch

    def validate(self) -> tuple[dict[str, float] | None, float | None]:
        """Measures the averaged weights on the held-out photos, and saves them if they are the best yet."""
        if RANK > 0:
            return None, None
        weights, trial = self.measured(self.ema.ema)
        accuracy = trial.accuracy()
        if self.best_fitness is None or accuracy.merit >= self.best_fitness:
            self.best_fitness: float | None = accuracy.merit
            weights.card = weights.card.model_copy(update={"held_out": accuracy})
            weights.save(self.folder / WEIGHTS_FILE)
        return accuracy.figures, accuracy.merit

    def measured(self, network: Any) -> tuple[Weights, Evaluation]:
        """With the threshold that suits the held-out photos."""
        trial = Evaluation.of(Weights(network, self.card), self.check)
        if self.card.task != "segment":
            min_score = best_threshold(trial.photos, trial.results, trial.materials)
            trial = replace(trial, card=self.card.model_copy(update={"min_score": min_score}))
        return Weights(network, trial.card), trial

    def save_model(self) -> bool:
        """Tensors and numbers only: Ultralytics' own checkpoints are pickled code."""
        state = {
            "epoch": self.epoch,
            "best": self.best_fitness,
            "network": unwrap_model(self.model).state_dict(),
            "average": self.ema.ema.state_dict(),
            "updates": self.ema.updates,
            "optimizer": self.optimizer.state_dict(),
        }
        buffer = io.BytesIO()
        torch.save(state, buffer)
        write_whole(self.folder / STATE_FILE, buffer.getvalue())
        return True

    def resume_training(self, ckpt: Any) -> None:
        if not self.resume:
            return
        state = torch.load(self.folder / STATE_FILE, self.device, weights_only=True)
        unwrap_model(self.model).load_state_dict(state["network"])
        self.ema.ema.load_state_dict(state["average"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.ema.updates, self.best_fitness = state["updates"], state["best"]
        self.start_epoch = state["epoch"] + 1
        # With the first seed again, the scenes of the first epochs would repeat.
        init_seeds(self.args.seed + 1000 * self.start_epoch + RANK)

    def final_eval(self) -> None:
        """The best weights were measured when they were saved."""

    def _handle_nan_recovery(self, epoch: int) -> bool:
        if not self.loss.isfinite():
            raise PicklineError(f"The loss diverged in epoch {epoch + 1}. Run the same command to try it again.")
        return False
