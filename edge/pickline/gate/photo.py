"""What an overhead photo shows of a load."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import Field

from pickline.arrays import Image
from pickline.config.settings import Section, read_toml, validated
from pickline.errors import PicklineError
from pickline.geometry import resize, scaled
from pickline.table_headers import plain
from pickline.vision.card import UNKNOWN
from pickline.vision.examples import load_embedder
from pickline.vision.named import named_classes
from pickline.vision.naming import Namer
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for

LONGEST_SIDE = 1920
LEAST_LOAD = 0.005
"""A photo shows no load if less than this share of it is load."""
TINTS = (0, 140, 255), (255, 150, 30), (60, 210, 60), (220, 60, 220), (40, 220, 240), (60, 60, 240), (230, 230, 60)


class Taxonomy(Section):
    """A taxonomy file, which says of each of a model's classes whether it is inert."""

    format: int = Field(1, ge=1, le=1, description="1, or upgrade pickline to read a newer taxonomy")
    inert: tuple[str, ...] = Field((), description='a list of classes, such as ["rock"]')
    non_inert: tuple[str, ...] = Field((), description='a list of classes, such as ["wood"]')
    mixed: tuple[str, ...] = Field((), description="a list of classes that may be either")
    not_load: tuple[str, ...] = Field((), description='a list of classes, such as ["truck"]')

    @classmethod
    def load(cls, path: str | Path | None) -> "Taxonomy":
        return validated(cls, read_toml(Path(path)), Path(path)) if path else USUAL

    def kind_of(self, material: str, default: str | None = None) -> str:
        kinds = [kind for kind, names in self if kind != "format" and plain(material) in map(plain, names)]
        if default and not kinds:
            return default
        if len(kinds) != 1:
            raise PicklineError(
                f"The model's class {material} is in {len(kinds)} of the taxonomy's lists.\n"
                "Give a taxonomy that has it under one of inert, non_inert, mixed and not_load."
            )
        return kinds[0]


USUAL = Taxonomy(
    inert=("rock", "gravel", "earth", "brick", "concrete", "tile"),
    non_inert=("packaging", "wood", "others", "rubber"),
    mixed=("mixed",),
    not_load=("background", "grip", "truck"),
)
"""The ten classes of the Hong Kong truck-load benchmark, and the materials of a belt."""
OF_THE_EMBEDDER = {
    **dict.fromkeys(("wood", "metal", "plastic", "cardboard", "foam"), "non_inert"),
    "stone": "inert",
    UNKNOWN: "mixed",
}
"""The kinds of the further names that a class-agnostic segmenter's regions can get, where a taxonomy lacks them."""


@dataclass(frozen=True, slots=True, eq=False)
class Surface:
    """The visible surface of a load: the photo, each pixel's class, and the shares that follow."""

    image: Image
    classes: Image
    shares: dict[str, float]
    """Of the visible load. Empty if there is none."""
    inert: tuple[float, float] | None
    """Without what is mixed, and with it."""

    def __str__(self) -> str:
        if not self.inert:
            return "shows no load"
        shares = ", ".join(f"{name} {share:.1%}" for name, share in self.shares.items())
        return f"inert {' to '.join(f'{share:.1%}' for share in sorted(set(self.inert)))}: {shares}"

    def figures(self) -> dict[str, Any]:
        middle = round(sum(self.inert) / 2, 4) if self.inert else None
        return {"shares": self.shares, "photo_inert_share": middle, "photo_inert_range": self.inert}


class Inspector:
    """A segmenter with a taxonomy, which finds the inert share that a photo shows."""

    def __init__(self, segmenter: Predictor, taxonomy: Taxonomy, namer: Namer | None = None) -> None:
        """A class-agnostic segmenter needs the namer."""
        self._segmenter = segmenter
        self._namer = namer
        if namer:
            kinds = {name: taxonomy.kind_of(name, OF_THE_EMBEDDER.get(name)) for name in (*namer.materials, UNKNOWN)}
        else:
            kinds = {name: taxonomy.kind_of(name) for name in segmenter.card.materials}
        self._load = {number: each for number, each in enumerate(kinds.items(), 1) if each[1] != "not_load"}

    @classmethod
    def of(cls, model: str, taxonomy: str | Path | None) -> "Inspector":
        segmenter = Runner(model_for(model, None))
        segmenter.require("segment", model)
        namer = Namer(load_embedder()) if segmenter.card.class_agnostic else None
        return cls(segmenter, Taxonomy.load(taxonomy), namer)

    def inspect(self, image: Image) -> Surface:
        if max(image.shape) > LONGEST_SIDE:
            image = resize(image, scaled(image.shape[1::-1], LONGEST_SIDE / max(image.shape)))
        classes = self._segmenter.segment_photo(image)
        if self._namer:
            classes = named_classes(image, classes, self._namer)
        counts = cv2.calcHist([classes], [0], None, [256], [0, 256]).ravel().tolist()
        whole = sum(counts[number] for number in self._load)
        if whole < LEAST_LOAD * classes.size:
            return Surface(image, classes, {}, None)
        inert = sum(counts[number] for number, (_, kind) in self._load.items() if kind == "inert")
        mixed = sum(counts[number] for number, (_, kind) in self._load.items() if kind == "mixed")
        low = round(inert / whole, 4)
        high = round((inert + mixed) / whole, 4)
        shares = {name: round(counts[number] / whole, 4) for number, (name, _) in self._load.items()}
        return Surface(image, classes, shares, (low, high))

    def overlay(self, surface: Surface) -> bytes:
        """A JPEG with each material tinted, and a legend under it."""
        picture = surface.image.copy()
        legend = np.zeros((12 + 28 * len(self._load), picture.shape[1], 3), np.uint8)
        for row, (number, (name, kind)) in enumerate(self._load.items()):
            # When the tints run out, they come again at half the brightness.
            tint = np.array(TINTS[row % len(TINTS)], np.uint8) >> (row // len(TINTS) % 2)
            own = surface.classes == number
            picture[own] = picture[own] // 2 + tint // 2
            text = f"{name} ({kind.replace('_', '-')}): {surface.shares.get(name, 0):.1%}"
            cv2.putText(legend, text, (10, 28 + 28 * row), 0, 0.7, tint.tolist(), 2, cv2.LINE_AA)
        return cv2.imencode(".jpg", np.vstack([picture, legend]))[1].tobytes()
