"""What is kept of a photo once it has been looked at. Whatever is large waits in a scratch folder."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Box, Image
from pickline.geometry import close_up, size_of, warp
from pickline.survey.ground import LEAST_DIP_DEG, Points, field_of_view, footprint
from pickline.survey.tags import CameraPose, FlightHeight, NotPlacedError, pose_of
from pickline.survey.ties import save_features
from pickline.vision.instances import Instance

CROP_PX = 160
NEAR_HORIZON = f"less than {LEAST_DIP_DEG}° below the horizon"


@dataclass(frozen=True, slots=True, eq=False)
class MachineSighting:
    """One machine in one photo."""

    photo: Path
    kind: int
    score: float
    box: Box
    cut: bool
    """By the photo's edge."""
    footprint: Points | None
    """Convex, and from the point under the camera, by the photo's tags alone."""
    crop: str
    """The path of a JPEG file."""


@dataclass(frozen=True, slots=True, eq=False)
class SurveyPhoto:
    """A photo's pose, or the reason why it has none, and the machines that it shows."""

    path: Path
    pose: CameraPose | None
    why_not_placed: str | None
    sightings: list[MachineSighting]
    features: Path

    @classmethod
    def of(cls, path: Path, image: Image, found: list[Instance], scratch: Path, height: FlightHeight) -> "SurveyPhoto":
        """The names of its scratch files begin with `scratch`."""
        features = scratch.with_suffix(".npz")
        pose = None
        why_not_placed = None
        try:
            pose = _usable_pose(path, image, height)
        except NotPlacedError as error:
            why_not_placed = str(error)
        else:
            save_features(image, pose, features)
        sightings = [_sighting(path, image, pose, each, f"{scratch}-{at}.jpg") for at, each in enumerate(found)]
        return cls(path, pose, why_not_placed, sightings, features)

    def not_placed(self, reason: str) -> "SurveyPhoto":
        sightings = [replace(each, footprint=None) for each in self.sightings]
        return replace(self, pose=None, why_not_placed=reason, sightings=sightings)


def _usable_pose(path: Path, image: Image, height: FlightHeight) -> CameraPose:
    pose = pose_of(path, size_of(image), height)
    if not field_of_view(pose):
        raise NotPlacedError(f"all of it is {NEAR_HORIZON}")
    return pose


def _sighting(photo: Path, image: Image, pose: CameraPose | None, found: Instance, crop: str) -> MachineSighting:
    outlines = found.outlines()
    framing = close_up(found.box, (CROP_PX, CROP_PX))
    picture = warp(image, framing, (CROP_PX, CROP_PX), outside=255)
    drawn = [cv2.transform(outline[None], framing[:2]).astype(np.int32) for outline in outlines]
    cv2.polylines(picture, drawn, True, (0, 255, 255), 1, cv2.LINE_AA)
    Path(crop).write_bytes(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())
    hull = cv2.convexHull(np.concatenate(outlines).astype(np.float32)).reshape(-1, 2)
    x0, y0, x1, y1 = found.box
    cut = min(x0, y0, image.shape[1] - x1, image.shape[0] - y1) < 0.03 * max(found.mask.shape)
    on_map = footprint(pose, hull) if pose else None
    return MachineSighting(photo, found.material, found.score, found.box, cut, on_map, crop)
