"""What differs between the exports of each task's models: one object for each."""

from dataclasses import dataclass, field

from pickline.arrays import Image
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Label, Photo
from pickline.geometry import PADDING, framing, resize, warp
from pickline.photos import read_photo
from pickline.vision.card import Card

TILE = 640


@dataclass(frozen=True)
class PhotoExport:
    """The export of a model that looks at whole photos."""

    output: str
    """The name of the graph's output."""
    free_axes: dict[int, str] = field(default_factory=dict)
    """The output's axes whose length follows the input's size."""
    has_candidates: bool = False
    """Whether its output is a column for each anchor, of which a GPU need return only the best."""
    needs_gptq: bool = False
    """Whether plain INT8 would cost it points, where it has depthwise convolutions."""

    def calibration_picture(self, photo: Photo, card: Card) -> Image:
        """A training photo as the model sees it."""
        return resize(read_photo(photo.path), card.size_for_photo(photo.size))


class TileExport(PhotoExport):
    """The export of an instance model, which takes a large photo in tiles if it has a zoom."""

    def calibration_picture(self, photo: Photo, card: Card) -> Image:
        """The surroundings of one piece will do."""
        if not card.zoom:
            return super().calibration_picture(photo, card)
        matrix = framing(_first_label(photo).box, TILE, card.zoom)
        return warp(read_photo(photo.path), matrix, (TILE, TILE), PADDING)


class CloseUpExport(PhotoExport):
    """The export of a model that names one piece."""

    def calibration_picture(self, photo: Photo, card: Card) -> Image:
        assert card.input_size
        return close_up_of(photo, _first_label(photo), read_photo(photo.path), card.input_size)


EXPORT_TASKS: dict[str, PhotoExport] = {
    "detect": PhotoExport("detections", {2: "anchors"}, has_candidates=True),
    "segment": PhotoExport("logits", {2: "rows", 3: "columns"}),
    "instances": TileExport("detections_and_prototypes", {1: "numbers"}),
    "classify": CloseUpExport("probabilities_and_features", needs_gptq=True),
    "embed": CloseUpExport("similarities_and_embedding", needs_gptq=True),
}


def _first_label(photo: Photo) -> Label:
    return photo.labels[0] if photo.labels else Label("", (0, 0, *photo.size))
