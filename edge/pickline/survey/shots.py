"""What is kept of a photo once it has been looked at. Whatever is large waits in a scratch folder."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Box, Image
from pickline.geometry import close_up, warp
from pickline.survey.ground import LEAST_DIP_DEG, Points, field_of_view, footprint
from pickline.survey.tags import CameraPose, NotPlacedError, pose_of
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
class Shot:
    photo: Path
    pose: CameraPose | None
    why_not_placed: str | None
    sightings: list[MachineSighting]
    features: Path


def shot_of(photo: Path, image: Image, found: list[Instance], scratch: Path, take_off_m: float = 0) -> Shot:
    """The names of its scratch files begin with `scratch`."""
    features = scratch.with_suffix(".npz")
    try:
        pose, why_not = pose_of(photo, (image.shape[1], image.shape[0]), take_off_m), None
    except NotPlacedError as error:
        pose, why_not = None, str(error)
    if pose and not field_of_view(pose):
        pose, why_not = None, f"all of it is {NEAR_HORIZON}"
    if pose:
        save_features(image, pose, features)
    sightings = [_sighting(photo, image, pose, each, f"{scratch}-{at}.jpg") for at, each in enumerate(found)]
    return Shot(photo, pose, why_not, sightings, features)


def _sighting(photo: Path, image: Image, pose: CameraPose | None, found: Instance, crop: str) -> MachineSighting:
    outlines, framing = found.outlines(), close_up(found.box, (CROP_PX, CROP_PX))
    picture = warp(image, framing, (CROP_PX, CROP_PX), outside=255)
    drawn = [cv2.transform(outline[None], framing[:2]).astype(np.int32) for outline in outlines]
    cv2.polylines(picture, drawn, True, (0, 255, 255), 1, cv2.LINE_AA)
    Path(crop).write_bytes(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())
    hull = cv2.convexHull(np.concatenate(outlines).astype(np.float32)).reshape(-1, 2)
    x0, y0, x1, y1 = found.box
    cut = min(x0, y0, image.shape[1] - x1, image.shape[0] - y1) < 0.03 * max(found.mask.shape)
    return MachineSighting(
        photo, found.material, found.score, found.box, cut, footprint(pose, hull) if pose else None, crop
    )
