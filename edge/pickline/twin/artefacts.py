"""What ordinary cameras do to a picture: flicker, distortion, interlacing, repeated frames, compression, wrong stamps.

Each effect is a small function of pictures and times, so it works on any source of drawn pictures.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.camera.lens import Lens

View = Callable[[float], Image]
"""The picture that the camera takes at a time, in seconds."""
TimedPictures = Iterable[tuple[float, Image]]


@dataclass(frozen=True, slots=True)
class Flicker:
    """A lamp on the mains, under a rolling shutter: each row is exposed at another moment, so bands roll by."""

    depth: float = 0.25
    """By how much the light rises above its mean, and falls below it."""
    hz: float = 100
    readout_ms: float = 25
    """From the sensor's first row to its last."""
    sideways: bool = False
    """Whether the sensor's rows are the picture's columns, as in a picture that has been turned."""

    def applied_to(self, picture: Image, time_s: float) -> Image:
        rows = picture.shape[1 if self.sideways else 0]
        exposed_s = time_s + np.arange(rows) / rows * self.readout_ms / 1000
        gains = np.round(128 * (1 + self.depth * np.sin(math.tau * self.hz * exposed_s)))
        strip = cv2.merge([gains.clip(0, 255).astype(np.uint8).reshape((1, -1) if self.sideways else (-1, 1))] * 3)
        bands = cv2.resize(strip, (picture.shape[1], picture.shape[0]), interpolation=cv2.INTER_NEAREST)
        return cv2.multiply(picture, bands, scale=1 / 128)


@dataclass(frozen=True, slots=True)
class BadClock:
    """A camera's clock that runs at the wrong rate, and may be stepped once."""

    rate: float = 1
    """Stamped seconds for each true one: 25 / 30 where 25 fps is stamped as 30."""
    step_s: float = 0
    step_at_s: float = 5

    def stamp(self, time_s: float) -> float:
        return time_s * self.rate + (self.step_s if time_s >= self.step_at_s else 0)


@dataclass(frozen=True, slots=True)
class Artefacts:
    """The faults of a simulated camera. By default it has none."""

    flicker: Flicker | None = None
    distortion: float = 0
    """The lens's k1: see `lens_of`."""
    interlaced: bool = False
    sensor_fps: float | None = None
    """The rate at which pictures are taken, where the stream sends more frames and so repeats some."""
    crf: int | None = None
    """x264's rate factor, where the stream is compressed. Cameras are commonly set to about 23."""
    clock: BadClock | None = None

    def view(self, view: View, fps: float) -> View:
        """`view` with the faults of the light, the lens and the sensor. Compression and the clock come after these."""

        def through_the_lens(time_s: float) -> Image:
            picture = distorted(view(time_s), self.distortion) if self.distortion else view(time_s)
            return self.flicker.applied_to(picture, time_s) if self.flicker else picture

        sensor = interlaced(through_the_lens, self.sensor_fps or fps) if self.interlaced else through_the_lens
        return repeating(sensor, self.sensor_fps) if self.sensor_fps else sensor

    def film(self, view: View, times_s: Iterable[float], fps: float) -> TimedPictures:
        """The pictures that a stream sends at these true times. `clock.stamp` gives their stamps."""
        faulty = self.view(view, fps)
        pictures = ((time_s, faulty(time_s)) for time_s in times_s)
        return pictures if self.crf is None else compressed(pictures, self.crf, fps)


def lens_of(size: Size, k1: float) -> Lens:
    """A lens whose focal length is half the picture's diagonal. With k1 = -0.1, the corners are drawn in by 10%."""
    return Lens(math.hypot(*size) / 2, size[0] / 2, size[1] / 2, k1, k1 * k1 * 0.6, 0, 0)


def distorted(picture: Image, k1: float) -> Image:
    """The picture as `lens_of` shows it."""
    whole, fraction = _distortion_maps((picture.shape[1], picture.shape[0]), k1)
    return cv2.remap(picture, whole, fraction, cv2.INTER_LINEAR, borderValue=(26, 26, 26))


def interlaced(view: View, fps: float) -> View:
    """The even rows are taken at the frame's time, and the odd rows half a frame later."""

    def woven(time_s: float) -> Image:
        picture = view(time_s).copy()
        picture[1::2] = view(time_s + 0.5 / fps)[1::2]
        return picture

    return woven


def repeating(view: View, sensor_fps: float) -> View:
    """Gives the latest picture that the sensor has taken, with the very same noise if it was given before."""

    @functools.lru_cache(1)
    def taken(number: int) -> Image:
        return view(number / sensor_fps)

    return lambda time_s: taken(math.floor(time_s * sensor_fps + 1e-6))


def compressed(pictures: TimedPictures, crf: int = 23, fps: float = 30) -> Iterator[tuple[float, Image]]:
    """Each picture as it comes out of x264 and a decoder, with no delay. Both of its sides must be even."""
    encoder = av.CodecContext.create("libx264", "w")
    decoder = av.CodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext)
    assert isinstance(decoder, av.VideoCodecContext)
    for number, (time_s, picture) in enumerate(pictures):
        if number == 0:
            _set_up(encoder, (picture.shape[1], picture.shape[0]), crf, fps)
        planes: Image = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        frame.pts = number
        for packet in encoder.encode(frame):
            for decoded in decoder.decode(packet):
                yield time_s, cv2.cvtColor(decoded.to_ndarray(), cv2.COLOR_YUV2BGR_I420)


def _set_up(encoder: av.VideoCodecContext, size: Size, crf: int, fps: float) -> None:
    encoder.width, encoder.height = size
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = 1 / Fraction(fps).limit_denominator(1001)
    encoder.thread_count = 1
    encoder.options = {"crf": str(crf), "preset": "veryfast", "tune": "zerolatency", "g": str(round(2 * fps))}


@functools.lru_cache(2)
def _distortion_maps(size: Size, k1: float) -> tuple[Floats, Floats]:
    centres = np.mgrid[: size[1], : size[0]][::-1].reshape(2, -1).T + 0.5
    places = lens_of(size, k1).undistort(centres).reshape(size[1], size[0], 2) - 0.5
    whole, fraction = cv2.convertMaps(places.astype(np.float32), None, cv2.CV_16SC2)  # type: ignore[call-overload]
    return whole, fraction
