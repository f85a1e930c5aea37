"""What a model file says about itself."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from pickline.arrays import Size
from pickline.geometry import padded, scaled
from pickline.vision.accuracy import Accuracy

METADATA_KEY = "pickline"
FORMAT = 2
Task = Literal["detect", "segment", "instances", "classify", "embed"]
KINDS = {
    "detect": "a detector",
    "segment": "a segmenter",
    "instances": "an instance model",
    "classify": "a classifier",
    "embed": "an embedder",
}
UNKNOWN = "unknown"
"""The material of a piece that is like none that was learnt, or whose best score is under the threshold."""
PIECE = "piece"
"""The one class of a class-agnostic detector, and the first of a class-agnostic segmenter."""
SEAM = "seam"
"""A class-agnostic segmenter's second class: the line along which two pieces touch."""


class TrainingData(BaseModel):
    """One source of the photos that a model learnt from, with its credit."""

    name: str
    photos: int
    credit: str


class ShippedExamples(BaseModel):
    """The examples inside an embedder, and how similarities to examples become probabilities.

    The model's output is its cosine similarity to each of these examples, the logits of its head if it has one, the
    embedding, of length 1, and the texture.
    """

    counts: dict[str, int]
    """For each material, in the output's order. Those of `unknown` show things that are none of the materials."""
    temperature: float = Field(gt=0)
    """Of the softmax over each material's nearest example."""
    least_similarity: float = Field(gt=-1, lt=1)
    """`unknown` always counts as at least this near, so that it wins where no example is."""
    margin: float = Field(0, ge=0, lt=1)
    """It is added to the similarity of `unknown`, as a wrong name costs more than none."""
    has_head: bool = False
    """Whether a linear head, with a logit for each of the card's materials, chooses among them."""
    texture_size: int = Field(0, ge=0)
    """The number of features from the network's middle layers."""


class Card(BaseModel):
    """A model's metadata: all that is needed to use it."""

    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    task: Task = "detect"
    network: str
    materials: tuple[str, ...] = Field(min_length=1)
    photo_side: int = Field(gt=0)
    """A photo has no known scale, so its long side is resized to this."""
    zoom: float | None = Field(None, gt=0)
    """If set, a photo is resized by this factor instead, however large it is."""
    longest_px: int | None = Field(None, gt=0)
    """Nearly all that an instance model learnt from was shorter than this, at the model's scale."""
    mm_per_px: float | None = Field(gt=0)
    """The scale of the input on a line. None where it is unknown: the window is then taken as a photo."""
    smallest_px: float | None = Field(None, gt=0)
    """Only a class-agnostic model has it: the length at which it should see the smallest piece that matters."""
    examples: ShippedExamples | None = None
    """Only an embedder has them."""
    input_size: Size | None = None
    """None where the input may be any multiple of 32 pixels each way."""
    min_score: float = Field(0.25, gt=0, lt=1)
    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    target: Literal["cpu", "tensorrt"] = "cpu"
    candidates: int | None = None
    """If set, a detector gives only this many columns, the best first."""
    parameters: int | None = None
    gflops: float | None = None
    """For a 640x640 picture."""
    training_data: tuple[TrainingData, ...] = ()
    held_out: Accuracy | None = None
    """Measured on the training photos that were held out."""

    @property
    def class_agnostic(self) -> bool:
        """Whether it finds or outlines pieces of any material, and leaves their names to an embedder."""
        return self.smallest_px is not None

    @property
    def names_close_ups(self) -> bool:
        """Whether it is given one piece and names it, as a classifier and an embedder are."""
        return self.task in ("classify", "embed")

    def size_for_photo(self, photo: Size) -> Size:
        return scaled(photo, self.zoom) if self.zoom else self._fitted(photo)

    def _fitted(self, photo: Size) -> Size:
        room = self.input_size or (self.photo_side, self.photo_side)
        return scaled(photo, min(room[0] / photo[0], room[1] / photo[1]))

    def input_for(self, picture: Size) -> Size:
        """The input that a picture at the model's scale is padded to."""
        return self.input_size or padded(picture)

    def size_for_window(self, length_mm: float, width_mm: float) -> Size:
        """A wider belt means more pixels, never smaller pieces."""
        if self.mm_per_px is None or self.input_size:
            return self._fitted((round(length_mm), round(width_mm)))
        return round(length_mm / self.mm_per_px), round(width_mm / self.mm_per_px)
