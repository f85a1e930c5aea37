"""The training loop for a classifier, and what is prepared for it."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pickline.datasets.labels import Dataset
from pickline.datasets.metrics.evaluate import Evaluation
from pickline.datasets.metrics.naming import named
from pickline.files import write_whole
from pickline_train.data.views import AugmentedViews
from pickline_train.networks.classifiers import Classifier
from pickline_train.networks.trainable import Batch
from pickline_train.precision import placed
from pickline_train.training.calibration import best_temperature, threshold_for, with_temperature
from pickline_train.training.feature_distillation import Student, write_teacher_tokens
from pickline_train.training.lr_finder import cyclical_share, find_rate
from pickline_train.training.plan import RATE_FILE, TOKENS_FILE, Plan
from pickline_train.training.trainer import Trainer
from pickline_train.weights import Weights

NEW_LAYERS_FASTER = 4


def prepare_classifier(network: Classifier, dataset: Dataset, plan: Plan, folder: Path, device: torch.device) -> None:
    """Leaves the teacher's tokens, or the learning rate, in the run's folder."""
    views = _views(dataset, plan)
    if plan.distil:
        Student(network)  # refuses an unsuitable backbone before the long part
        write_teacher_tokens(views, folder / TOKENS_FILE, device)
    else:
        rate = find_rate(placed(network, device), views, plan.batch, folder / "learning-rate.png")
        write_whole(folder / RATE_FILE, f"{rate:.3g}".encode())


class ClassifierTrainer(Trainer):
    """The training loop for a classifier: RWNet's, with a cyclical learning rate, or one that distils DINOv2."""

    def samples(self) -> AugmentedViews:
        return _views(self.dataset, self.plan, self.args.workers)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        network = super().get_model()
        if self.plan.distil:
            self._tokens = np.load(self.folder / TOKENS_FILE, "r")
            return placed(Student(network).train(), self.device)
        self._rate = float((self.folder / RATE_FILE).read_text())
        self._steps = 0
        return network

    def build_optimizer(self, model: Any, lr: float, momentum: float, decay: float, **_: Any) -> torch.optim.AdamW:
        groups = []
        for in_backbone, rate in ((True, lr), (False, NEW_LAYERS_FASTER * lr)):
            parameters = [each for name, each in model.named_parameters() if ("backbone." in name) == in_backbone]
            weights = [each for each in parameters if each.ndim > 1]
            biases = [each for each in parameters if each.ndim <= 1]
            groups.append({"params": weights, "lr": rate, "weight_decay": decay if self.plan.distil else 0})
            groups.append({"params": biases, "lr": rate, "weight_decay": 0})
        return torch.optim.AdamW(groups, lr, fused=True)

    def preprocess_batch(self, batch: Batch) -> Batch:
        if self.plan.distil:
            batch["tokens"] = torch.from_numpy(self._tokens[batch["piece"].numpy()])
        else:
            self._cycle_learning_rate()
        batch |= super().preprocess_batch(batch)
        return batch

    def measured(self, network: Any) -> tuple[Weights, Evaluation]:
        """With its scores calibrated on the held-out photos, and the threshold under which it says `unknown`."""
        network = copy.deepcopy(network.network if self.plan.distil else network)
        _, evaluation = super().measured(network)
        truth, probabilities, _ = named(evaluation.photos, evaluation.results, evaluation.materials)
        temperature = best_temperature(probabilities, truth)
        with torch.no_grad():
            for parameter in network.classify.parameters():
                parameter /= temperature
        min_score = threshold_for(with_temperature(probabilities, temperature), truth)
        card = self.card.model_copy(update={"min_score": min_score})
        results = [
            [(with_temperature(scores, temperature), features) for scores, features in pieces]
            for pieces in evaluation.results
        ]
        return Weights(network, card), replace(evaluation, card=card, results=results)

    def _cycle_learning_rate(self) -> None:
        epochs_done = self.epoch + self._steps / len(self.train_loader) % 1
        self._steps += 1
        for group in self.optimizer.param_groups:
            group["lr"] = self._rate * cyclical_share(epochs_done, self.epochs)


def _views(dataset: Dataset, plan: Plan, workers: int = 0) -> AugmentedViews:
    return AugmentedViews(dataset, plan.architecture.side, plan.scenes, zooms=plan.distil, workers=workers)
