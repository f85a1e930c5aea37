"""What real cameras and real detectors do to the painted belt."""

import cv2
import numpy as np

from pickline.camera.frame import Frame, Picture
from pickline.vision.detections import Detections
from tests.support.painted import LENGTH, WIDTH, ColourDetector

RED = (30, 30, 190)
_XS, _YS = np.meshgrid(np.linspace(-1, 1, LENGTH, dtype=np.float32), np.linspace(-1, 1, WIDTH, dtype=np.float32))


def filmed(frames, *effects):
    """Each effect takes a picture and its time, and returns a picture."""
    for frame in frames:
        image = frame.picture.planes[0]
        for effect in effects:
            image = effect(image, frame.time_s)
        yield Frame(Picture((image,)), frame.time_s, 0)


def _remapping(xs, ys):
    maps = cv2.convertMaps((xs + 1) * (LENGTH - 1) / 2, (ys + 1) * (WIDTH - 1) / 2, cv2.CV_16SC2)
    return lambda image, _: cv2.remap(image, *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def barrel_lens():
    """At the window's ends a piece seems half as fast as in the middle."""
    return _remapping(0.75 * _XS + 0.25 * _XS**3, _YS * (0.85 + 0.15 * _XS**2))


def slanting_view():
    """Downstream, a piece seems over twice as fast as upstream."""
    return _remapping((_XS + 0.22) / (1 + 0.22 * _XS), _YS / (1 + 0.22 * _XS))


def shaking(px, seed=0):
    phases = np.random.default_rng(seed).uniform(0, 6, (2, 3))

    def shaken(image, time_s):
        x, y = px / 2 * np.sin(phases + np.array([3.1, 7.3, 17]) * time_s).sum(axis=1)
        return cv2.warpAffine(image, np.array([[1, 0, x], [0, 1, y]]), (LENGTH, WIDTH), borderMode=cv2.BORDER_REPLICATE)

    return shaken


def reflections(speed_px_s):
    """Grey streaks across the belt, with a speed of their own."""
    streaks = cv2.resize(np.random.default_rng(2).integers(0, 36, (8, 90), np.uint8), (LENGTH, WIDTH))
    streaks = np.dstack([streaks] * 3)
    return lambda image, time_s: cv2.add(image, np.roll(streaks, round(speed_px_s * time_s), axis=1))


def red_box(*waypoints):
    """Something red that is not fixed to the belt. Each waypoint is a time and a box."""
    times, *sides = np.array([(time_s, *box) for time_s, box in waypoints]).T

    def drawn(image, time_s):
        if times[0] <= time_s <= times[-1]:
            x0, y0, x1, y1 = (round(np.interp(time_s, times, side)) for side in sides)
            cv2.rectangle(image, (x0, y0), (x1, y1), RED, -1)
        return image

    return drawn


def flawed_detector(seed, missed=0.0, split=0.0, ghosts=0.0, jitter_px=0.0):
    """It misses and splits these shares of the pieces, and finds so many ghosts a look, never twice in a place."""
    rng = np.random.default_rng(seed)

    def meddle(_, found):
        rows = []
        for box, scores in zip(found.boxes + rng.normal(0, jitter_px, found.boxes.shape), found.scores, strict=True):
            x0, y0, x1, y1 = box
            luck = rng.random()
            if luck < split:
                rows += [((x0, y0, (x0 + x1) / 2, y1), scores), (((x0 + x1) / 2, y0, x1, y1), scores)]
            elif luck >= split + missed:
                rows.append((box, scores))
        for _ in range(rng.poisson(ghosts)):
            corner = rng.uniform(0, (LENGTH - 60, WIDTH - 60))
            rows.append(((*corner, *corner + rng.uniform(15, 60, 2)), np.array([0, 0, rng.uniform(0.15, 0.5)])))
        return detections(rows)

    return ColourDetector(meddle)


def detections(rows):
    """From pairs of a box and its scores."""
    return Detections(np.reshape([box for box, _ in rows], (-1, 4)), np.reshape([each for _, each in rows], (-1, 3)))
