"""The kinds of model that a comparison takes, and how each is sized and timed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import torch

from pickline.arrays import Image, Size
from pickline.geometry import resize
from pickline.vision.card import Card
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline_export.size import size_of_graph
from pickline_train.compression.latency import Latency, latencies, latency_in_torch, timed_forms
from pickline_train.precision import has_bf16
from pickline_train.weights import Weights, size_of


class Entrant(ABC):
    """One row of a comparison."""

    card: Card
    runs: Sequence[Predictor]
    """What is measured on the test photos: one for each seed, and none if the network is untrained."""

    @abstractmethod
    def size(self) -> tuple[int, float | None]:
        """Parameters and GFLOPs."""

    def forms(self, sample: Image) -> list[Model]:
        """Its ONNX files to time. With none, `time_in_torch` is used."""
        return []

    def time_in_torch(self, picture: Image, threads: int | None) -> Latency:
        raise NotImplementedError


class FileEntrant(Entrant):
    """An ONNX file."""

    def __init__(self, model: Model, threads: int | None) -> None:
        self._model = model
        self.card = model.card
        self.runs = [Runner(model, threads=threads)]

    def size(self) -> tuple[int, float]:
        if self.card.parameters and self.card.gflops:
            return self.card.parameters, self.card.gflops
        return size_of_graph(self._model)

    def forms(self, sample: Image) -> list[Model]:
        return timed_forms(self._model, sample)


class NetworkEntrant(Entrant):
    """A torch network. It is measured in torch, and timed as its export if it has one."""

    def __init__(self, weights: Weights, runs: Sequence[Weights]) -> None:
        self._weights = weights
        self.card = weights.card
        self.runs = runs
        for run in runs:
            run.network.bf16 = run.network.large and has_bf16(torch.device("cpu"))

    def size(self) -> tuple[int, float]:
        return size_of(self._weights.network)

    def forms(self, sample: Image) -> list[Model]:
        return timed_forms(self._weights, sample) if self._weights.network.exportable else []

    def time_in_torch(self, picture: Image, threads: int | None) -> Latency:
        weights = self._weights
        return latency_in_torch(
            lambda: weights.instances_in(picture, self.card.min_score), weights.network.bf16, threads, runs=3
        )


class WordsEntrant(Entrant):
    """SAM 2.1 with SigLIP 2, which is given the materials' names and no training. It stands in for Grounded SAM."""

    def __init__(self, materials: Sequence[str]) -> None:
        from pickline_train.labelling.segmenter import words_segmenter  # it has an extra of its own

        self.runs = [words_segmenter(materials)]
        self.card = self.runs[0].card

    def size(self) -> tuple[int, float | None]:
        """Its arithmetic goes by the number of pieces, so it has no GFLOPs."""
        return self.card.parameters or 0, None

    def time_in_torch(self, picture: Image, threads: int | None) -> Latency:
        return latency_in_torch(lambda: self.runs[0].segment_photo(picture), False, threads, runs=1)


def time_all(entrants: Mapping[str, Entrant], sample: Image, size: Size, threads: int | None) -> dict[str, Latency]:
    """In torch the time depends on what is found, so those models get a real photo, and not noise."""
    forms = {name: entrant.forms(sample) for name, entrant in entrants.items()}
    times = latencies({name: models for name, models in forms.items() if models}, size, threads)
    for name in entrants.keys() - times.keys():
        times[name] = entrants[name].time_in_torch(resize(sample, size), threads)
    return times
