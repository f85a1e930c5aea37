"""Simulated flights. The camera here is built from three turns in space, and shares no code with the survey's."""

import math

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD, Base

from pickline.survey.ground import position_at
from pickline.survey.tags import CameraPose
from pickline.vision.instances import Instance

ORIGIN, SIZE = (-33.9, 151.2), (600, 400)
FILM_MM, FOCAL_PX = 24, 400


def pose_at(point, height_m=40, yaw_deg=0, pitch_deg=-90, roll_deg=0):
    return CameraPose(position_at(ORIGIN, point), height_m, yaw_deg, pitch_deg, roll_deg, FOCAL_PX, SIZE)


def pixels_of(points, pose, above_m=0):
    """Where points, given from under the camera, are in its photo."""
    angles = np.radians(np.diag([pose.roll_deg, pose.pitch_deg, pose.yaw_deg]))
    roll, pitch, yaw = (cv2.Rodrigues(each)[0] for each in angles)
    north_east_down = np.column_stack([points.imag, points.real, np.full(len(points), pose.height_m - above_m)])
    ahead, right, down = (north_east_down @ yaw @ pitch @ roll).T
    return np.column_stack([right, down]) / ahead[:, None] * pose.focal_px + np.divide(pose.size, 2)


def box_at(centre, length_m=4.4, width_m=1.8):
    """Its length runs north."""
    return centre + np.array([-1, 1, 1, -1]) * width_m / 2 + np.array([-1j, -1j, 1j, 1j]) * length_m / 2


def photo_of(machines, camera, pose, ground_seed=0):
    """Mottled ground, or snow without a seed, and on it red blocks 1.5 m tall."""
    image = np.full((*SIZE[::-1], 3), 200, np.uint8)
    if ground_seed is not None:
        ground = np.random.default_rng(ground_seed).integers(40, 220, (200, 200), np.uint8)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * 20
        seen = pixels_of(corners @ [1, 1j], pose).astype(np.float32)
        matrix = cv2.getPerspectiveTransform(corners + np.float32([camera.real + 100, camera.imag + 100]), seen)
        image[:] = cv2.warpPerspective(ground, matrix, SIZE, flags=cv2.INTER_CUBIC)[..., None]
    for centre in machines:
        solid = np.vstack([pixels_of(box_at(centre) - camera, pose, above_m) for above_m in (0.3, 1.5)])
        hull = cv2.convexHull((solid - 0.5).round().astype(np.int32))
        cv2.polylines(cv2.fillPoly(image, [hull], (0, 0, 255)), [hull], True, (0, 0, 0), 2)
    return image


def find_red(image):
    _, parts, stats, _ = cv2.connectedComponentsWithStats(cv2.inRange(image, (0, 0, 170), (80, 80, 255)))
    large = [part for part in range(1, len(stats)) if stats[part, cv2.CC_STAT_AREA] > 40]
    return [Instance.of(0, 0.9, (0, 0), (parts == part).view(np.uint8)) for part in large]


def save(path, image, pose, elements=False, orientation=1, camera=None, altitude_m=None, **changed):
    """With the tags of a DJI drone. `changed` are in XMP, and None leaves one out."""
    exif, (latitude, longitude) = Pillow.Exif(), pose.position
    exif[Base.Orientation] = orientation
    exif[IFD.Exif] = {Base.FocalLengthIn35mmFilm: FILM_MM} if camera is None else camera
    gps = {
        GPS.GPSLatitudeRef: "NS"[int(latitude < 0)],
        GPS.GPSLatitude: _sexagesimal(abs(latitude)),
        GPS.GPSLongitudeRef: "EW"[int(longitude < 0)],
        GPS.GPSLongitude: _sexagesimal(abs(longitude)),
    }
    if altitude_m is not None:
        gps |= {GPS.GPSAltitude: abs(altitude_m), GPS.GPSAltitudeRef: bytes([altitude_m < 0])}
    exif[IFD.GPSInfo] = gps
    angles = {"GimbalYawDegree": pose.yaw_deg, "GimbalPitchDegree": pose.pitch_deg, "GimbalRollDegree": pose.roll_deg}
    tags = {name: f"{value:+.2f}" for name, value in {"RelativeAltitude": pose.height_m, **angles}.items()} | changed
    form = "<drone-dji:{0}>{1}</drone-dji:{0}>" if elements else '\n drone-dji:{0}="{1}"'
    text = "".join(form.format(name, value) for name, value in tags.items() if value is not None)
    description = f"<rdf:Description>{text}</rdf:Description>" if elements else f"<rdf:Description{text}/>"
    packet = f"http://ns.adobe.com/xap/1.0/\0<x:xmpmeta>{description}</x:xmpmeta>".encode()
    segment = b"\xff\xe1" + (len(packet) + 2).to_bytes(2, "big") + packet
    Pillow.fromarray(image[..., ::-1]).save(path, quality=92, subsampling=0, exif=exif, extra=segment)
    return path


def _sexagesimal(degrees):
    return math.floor(degrees), math.floor(degrees * 60 % 60), round(degrees * 3600 % 60, 4)
