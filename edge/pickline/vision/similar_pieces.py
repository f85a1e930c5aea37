"""Groups close-ups that look alike, so that an operator can name many pieces at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.geometry import resize
from pickline.vision.card import UNKNOWN
from pickline.vision.naming import Namer

LEAST_SIMILARITY = 0.65
"""A piece joins a group if its mean cosine similarity to the group's pieces is at least this."""
MOST_COLOUR_DISTANCE = 0.2
"""Between any two pieces of a group. Red brick is about 0.3 from grey concrete, and twice the light is 0.08."""
SHARE_OF_SATURATION = 0.4
"""Two vivid colours may be further apart, by this share of the paler one's saturation. That is 23 degrees of hue."""
LIGHTNESS_WEIGHT = 0.35
"""Shadows and the camera's exposure change a piece's lightness far more than its hue."""
THUMBNAIL_SIZE = (32, 32)
MIDDLE = np.s_[12:20, 12:20]
"""The part of a thumbnail that shows the piece, and little of the belt."""


@dataclass(frozen=True, slots=True)
class _Appearance:
    """What a piece is grouped by."""

    features: Floats
    """Of length 1."""
    colour: Floats
    material: str
    """As the namer sees it."""


class SimilarPieces:
    """A grouper of close-ups, which remembers the appearance of those that it was given last. It serves one thread."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._appearances: dict[str, _Appearance] = {}

    def groups(self, ids: Sequence[str], close_up_of: Callable[[str], Image]) -> list[list[str]]:
        """Each id is in one group. The largest group comes first, and within a group the order is that of `ids`.

        Give the oldest first: a new piece then moves no other. `close_up_of` is called only for ids that are new.
        """
        known = self._appearances
        self._appearances = {each: known.get(each) or self._appearance(close_up_of(each)) for each in ids}
        if not ids:
            return []
        groups: list[list[int]] = []
        for piece, similarities in enumerate(_similarities(list(self._appearances.values()))):
            to_groups = [similarities[group].mean() for group in groups]
            best = int(np.argmax([*to_groups, LEAST_SIMILARITY]))
            if best == len(groups):
                groups.append([])
            groups[best].append(piece)
        unique_ids = list(self._appearances)
        return [[unique_ids[piece] for piece in group] for group in sorted(groups, key=len, reverse=True)]

    def _appearance(self, close_up: Image) -> _Appearance:
        classification = self._namer.classification(close_up)
        features = classification.features / max(np.linalg.norm(classification.features), 1e-6)
        return _Appearance(features, _colour_of(close_up), classification.material)


def _similarities(pieces: Sequence[_Appearance]) -> Floats:
    """Of each pair. It is minus infinity for two that must not share a group, whatever the rest of the group is like.

    The features heed shape more than colour, and one tap names a whole group, so colour and material have a veto.
    """
    features = np.array([piece.features for piece in pieces])
    colours = np.array([piece.colour for piece in pieces])
    materials = np.array([piece.material for piece in pieces])
    is_named = materials != UNKNOWN
    other_material = (materials[:, None] != materials) & is_named[:, None] & is_named
    saturations = np.linalg.norm(colours[:, 1:], axis=1)
    allowed = np.maximum(MOST_COLOUR_DISTANCE, SHARE_OF_SATURATION * np.minimum.outer(saturations, saturations))
    other_colour = np.linalg.norm(colours[:, None] - colours, axis=2) > allowed
    return np.where(other_material | other_colour, -np.inf, features @ features.T)


def _colour_of(close_up: Image) -> Floats:
    """The median colour of its middle. In CIELAB, a and b grow with the light as L + 16 does, so the ratios stay."""
    middle = resize(close_up, THUMBNAIL_SIZE)[MIDDLE]
    lab = cv2.cvtColor(middle.astype(np.float32) / 255, cv2.COLOR_BGR2Lab)
    lightness, green_to_red, blue_to_yellow = np.median(lab.reshape(-1, 3), axis=0)
    light = lightness + 16
    return np.array([LIGHTNESS_WEIGHT * np.log(light), green_to_red / light, blue_to_yellow / light])
