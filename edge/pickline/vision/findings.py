"""What `pickline predict` says of a photo."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from pickline.arrays import Image
from pickline.geometry import cut_close_up
from pickline.vision.card import Task
from pickline.vision.examples import load_embedder
from pickline.vision.naming import NO_PIECE, Namer
from pickline.vision.predictor import Predictor
from pickline.vision.regions import regions_in
from pickline.vision.runner import Runner

Finding = dict[str, Any]

_shipped_namers: WeakKeyDictionary[Predictor, Namer] = WeakKeyDictionary()
"""One for each model, since a runner serves one thread at a time."""


def findings_in(
    image: Image, model: Predictor, min_score: float | None, namer: Namer | None = None
) -> Iterator[Finding]:
    """Pieces, or a segmenter's connected regions, in the photo's pixels. A classifier names the whole photo.

    `namer` names what a class-agnostic model finds. By default that is the shipped embedder, on the model's runtime.
    """
    min_score = model.card.min_score if min_score is None else min_score
    if model.card.names_close_ups:
        yield _of_whole_photo(image, namer or Namer(model, min_score=min_score))
        return
    for finding in _LOCATORS[model.card.task](image, model, min_score):
        if model.card.class_agnostic:
            finding |= _naming(image, finding, namer or _shipped_namer(model), model.card.min_score)
        if finding["material"] != NO_PIECE:
            yield finding


def _of_whole_photo(image: Image, namer: Namer) -> Finding:
    said = namer.classification(image)
    scores = {name: round(each, 3) for name, each in zip(namer.materials, said.by_material.tolist(), strict=True)}
    return {"material": said.material, "score": round(said.score, 3), "scores": scores}


def _boxes(image: Image, model: Predictor, min_score: float) -> Iterator[Finding]:
    found = model.detect_photo(image, min_score)
    for index, score, box in zip(found.materials, found.best_scores, found.boxes.tolist(), strict=True):
        yield _finding(model.card.materials[index], score, box)


def _regions(image: Image, model: Predictor, min_score: float) -> Iterator[Finding]:
    for region in regions_in(image, model):
        if region.score >= min_score:
            finding = _finding(region.material, region.score, region.box.tolist())
            yield finding | {"outline": region.outline.round(1).tolist()}


def _instances(image: Image, model: Predictor, min_score: float) -> Iterator[Finding]:
    for instance in model.instances_photo(image, min_score):
        finding = _finding(model.card.materials[instance.material], instance.score, instance.reported_box)
        yield finding | {"outlines": [outline.round(1).tolist() for outline in instance.outlines()]}


_LOCATORS: dict[Task, Callable[[Image, Predictor, float], Iterator[Finding]]] = {
    "detect": _boxes,
    "segment": _regions,
    "instances": _instances,
}
"""Each gives its task's findings, under the names of the model's own classes."""


def _naming(image: Image, finding: Finding, namer: Namer, threshold: float) -> Finding:
    material, score = namer.name(cut_close_up(image, finding["box"], namer.size))
    # Only a lowered threshold shows such a box, and by its score it must rank after those that are pieces.
    if finding["score"] < threshold:
        score *= finding["score"]
    return {"material": material, "score": round(score, 3)}


def _shipped_namer(model: Predictor) -> Namer:
    if model not in _shipped_namers:
        runtime = model.runtime if isinstance(model, Runner) else None
        _shipped_namers[model] = Namer(load_embedder(runtime=runtime))
    return _shipped_namers[model]


def _finding(material: str, score: float, box: Sequence[float]) -> Finding:
    return {"material": material, "score": round(float(score), 3), "box": [round(side, 1) for side in box]}
