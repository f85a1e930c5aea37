"""Ultralytics' training loop, with pickline's data, network, measure and checkpoints."""

import io
import statistics
from pathlib import Path
from typing import Any

import torch
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import RANK
from ultralytics.utils.torch_utils import init_seeds, unwrap_model

from pickline.datasets.metrics import FAINTEST_SCORE, best_threshold, measure
from pickline.datasets.read import read_dataset
from pickline.datasets.split import hold_out
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import read_photo
from pickline.vision.card import Card, TrainingData
from pickline_train.cpu import cpu_has_bf16
from pickline_train.network import FEYOLO
from pickline_train.plan import STATE_FILE, WEIGHTS_FILE, Plan
from pickline_train.scenes import Scenes
from pickline_train.weights import Weights


class Trainer(DetectionTrainer):
    """`args.data` is the path of the plan, so that a GPU worker can rebuild the trainer from its args."""

    def check_resume(self, overrides: dict[str, Any]) -> None:
        self.folder = Path(self.args.data).parent
        self.resume = self.args.resume = (self.folder / STATE_FILE).exists()

    def get_dataset(self) -> dict[str, Any]:
        self.plan = Plan.model_validate_json(Path(self.args.data).read_bytes())
        self.learn, self.check = hold_out(read_dataset(self.plan.data, "train"))
        names = dict(enumerate(self.learn.materials))
        return {"train": self.learn, "val": self.check, "names": names, "nc": len(names), "channels": 3}

    def build_dataset(self, img_path: Any, mode: str = "train", batch: int | None = None) -> Any:
        return Scenes(self.learn, self.plan.photo_side, self.plan.crop) if mode == "train" else self.check.photos

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> FEYOLO:
        network = FEYOLO(self.plan.architecture, len(self.learn.materials))
        if self.device.type == "cpu":
            network.bf16 = cpu_has_bf16()
            network.to(memory_format=torch.channels_last)
        return network

    def validate(self) -> tuple[dict[str, float] | None, float | None]:
        """Measures the averaged weights on the held-out photos, and saves them if they are the best yet."""
        if RANK > 0:
            return None, None
        card, photos = self._card(), self.check.photos
        weights = Weights(self.ema.ema, card)
        found = [weights.detect_photo(read_photo(photo.path), FAINTEST_SCORE) for photo in photos]
        min_score = best_threshold(photos, found, card.materials)
        accuracy = measure(photos, found, card.materials, min_score)
        if self.best_fitness is None or accuracy.map50_95 >= self.best_fitness:
            self.best_fitness: float | None = accuracy.map50_95
            card = card.model_copy(update={"min_score": min_score, "held_out": accuracy})
            Weights(self.ema.ema, card).save(self.folder / WEIGHTS_FILE)
        return accuracy.model_dump(include={"map50", "map50_95", "precision", "recall"}), accuracy.map50_95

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

    def _card(self) -> Card:
        plan = self.plan
        shrink = statistics.median(max(photo.size) for photo in self.learn.photos) / plan.photo_side
        return Card(
            network=str(plan.architecture),
            materials=self.learn.materials,
            photo_side=plan.photo_side,
            mm_per_px=plan.photo_mm_per_px and round(plan.photo_mm_per_px * shrink, 4),
            training_data=TrainingData(name=plan.data.name, photos=len(self.learn.photos), credit=plan.credit),
        )
