"""The training loop, for a classifier."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.data import build_dataloader

from pickline.arrays import Floats, Ints
from pickline.datasets.labels import Dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.metrics.naming import named
from pickline.files import write_whole
from pickline_train.data.views import AugmentedViews
from pickline_train.networks.classifiers import Classifier
from pickline_train.precision import placed
from pickline_train.training.feature_distillation import Pupil, ask_the_teacher
from pickline_train.training.lr_finder import cyclical_share, find_rate
from pickline_train.training.plan import RATE_FILE, TOKENS_FILE, Plan
from pickline_train.training.trainer import Trainer
from pickline_train.weights import Weights

NEW_LAYERS_FASTER = 4
RIGHT_WHEN_SURE = 0.98
THRESHOLDS = np.arange(0.5, 0.951, 0.025)
TEMPERATURES = np.geomspace(0.25, 8, 101)


def prepare_classifier(network: Classifier, learn: Dataset, plan: Plan, folder: Path, device: str) -> None:
    """Leaves the teacher's tokens, or the learning rate, in the run's folder."""
    views = AugmentedViews(learn, plan)
    place = torch.device("cpu" if device == "cpu" else f"cuda:{device.split(',')[0]}")
    if plan.distil:
        Pupil(network)  # refuses an unsuitable backbone before the long part
        ask_the_teacher(views, folder / TOKENS_FILE, place)
    else:
        rate = find_rate(placed(network, place), views, plan.batch, folder / "learning-rate.png")
        write_whole(folder / RATE_FILE, f"{rate:.3g}".encode())


class ClassifierTrainer(Trainer):
    def get_dataloader(self, path: Any, batch_size: int = 16, rank: int = 0, mode: str = "train") -> Any:
        if mode != "train":
            return super().get_dataloader(path, batch_size, rank, mode)
        # Batch norm cannot take a last batch of one.
        views = AugmentedViews(self.learn, self.plan, self.args.workers)
        return build_dataloader(views, batch_size, self.args.workers, True, rank, drop_last=True)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        network: Any = super().get_model()
        self._steps = 0
        if not self.plan.distil:
            self._rate = float((self.folder / RATE_FILE).read_text())
            return network
        self._tokens = np.load(self.folder / TOKENS_FILE, "r")
        return placed(Pupil(network).train(), self.device)

    def build_optimizer(self, model: Any, lr: float, momentum: float, decay: float, **_: Any) -> torch.optim.AdamW:
        groups = [
            {
                "params": [
                    it for name, it in model.named_parameters() if ("backbone." in name, it.ndim > 1) == (old, wide)
                ],
                "lr": lr if old else NEW_LAYERS_FASTER * lr,
                "weight_decay": decay * (wide and self.plan.distil),
            }
            for old in (True, False)
            for wide in (True, False)
        ]
        return torch.optim.AdamW(groups, lr, fused=True)

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        if self.plan.distil:
            batch["tokens"] = torch.from_numpy(self._tokens[batch["piece"].numpy()])
        else:
            done, self._steps = self.epoch + self._steps / len(self.train_loader) % 1, self._steps + 1
            for group in self.optimizer.param_groups:
                group["lr"] = self._rate * cyclical_share(done, self.epochs)
        return super().preprocess_batch(batch)

    def measured(self, network: Any) -> tuple[Weights, Evaluation]:
        """With its scores calibrated on the held-out photos, and the threshold under which it says `unknown`."""
        network = copy.deepcopy(network.network if self.plan.distil else network)
        trial = Evaluation.of(Weights(network, self.card), self.check)
        truth, probabilities, _ = named(trial.photos, trial.results, trial.materials)
        temperature = best_temperature(probabilities, truth)
        with torch.no_grad():
            for parameter in network.classify.parameters():
                parameter /= temperature
        card = self.card.model_copy(update={"min_score": threshold_for(cooled(probabilities, temperature), truth)})
        results = [[(cooled(said, temperature), features) for said, features in each] for each in trial.results]
        return Weights(network, card), replace(trial, card=card, results=results)


def cooled(probabilities: Floats, temperature: float) -> Floats:
    raised = np.maximum(probabilities.astype(np.float64), 1e-30) ** (1 / temperature)
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def best_temperature(probabilities: Floats, truth: Ints) -> float:
    """By likelihood. The labels are taken as wrong once, or a few faultless photos would make it sure of everything."""
    doubt = 1 / (len(truth) + 2)
    targets = np.eye(probabilities.shape[1])[truth] * (1 - doubt) + doubt / probabilities.shape[1]
    return float(max(TEMPERATURES, key=lambda each: (targets * np.log(cooled(probabilities, each))).sum()))


def threshold_for(probabilities: Floats, truth: Ints) -> float:
    """The lowest from which the names are right often enough."""
    right, best = probabilities.argmax(axis=1) == truth, probabilities.max(axis=1)
    enough = (each for each in THRESHOLDS if right[best >= each].sum() >= RIGHT_WHEN_SURE * (best >= each).sum())
    return round(float(next(enough, THRESHOLDS[-1])), 3)
