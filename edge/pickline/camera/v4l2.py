"""USB cameras and other V4L2 devices. FFmpeg reads them, in the mode that is chosen here."""

from fractions import Fraction

from pickline.camera.ffmpeg import captures, opened
from pickline.camera.frame import CameraSettings
from pickline.camera.live import READ_TIMEOUT_S, CameraFault, LiveCamera, Stream, warn_once
from pickline.camera.skipping import FrameSkipper
from pickline.camera.v4l2_device import EXPOSURE, EXPOSURE_MODE, FORMATS, GAIN, MANUAL, Device, Mode, open_device

USUAL_FPS = 30.0
SAME_FPS = 0.01
"""29.97 counts as 30."""
REMEDY = "Check the camera's cable, that no other program uses it, and that this user is in the group video."


def v4l2_camera(path: str, settings: CameraSettings) -> LiveCamera:
    skipper = FrameSkipper()

    def stream() -> Stream:
        # Again each time, as a camera that was unplugged has forgotten its settings.
        with open_device(path) as device:
            _set_controls(device, settings)
            mode = choose_mode(device, settings)
        with opened(path, "v4l2", _options_for(mode, settings)) as video:
            _warn_if_refused(path, settings.fps, float(video.average_rate or 0))
            yield from captures(video, skipper, READ_TIMEOUT_S, local=True)

    return LiveCamera(path, stream, REMEDY, skipper)


def choose_mode(device: Device, settings: CameraSettings) -> Mode | None:
    """The format that is cheapest to decode, of those that reach the frame rate. None if the driver lists no modes."""
    size = settings.size_px or device.size()
    modes = device.modes(size) if size else []
    formats = [mode.pixel_format for mode in modes]
    if settings.pixel_format:
        modes = [mode for mode in modes if mode.pixel_format == settings.pixel_format]
    if not modes:
        if formats and settings.pixel_format in FORMATS.values():
            offered = ", ".join(dict.fromkeys(formats))
            raise CameraFault(f"has no {settings.pixel_format} at this size", f"Set camera.pixel_format to {offered}.")
        sizes = device.sizes() if settings.size_px and not formats else []
        # Some drivers list their sizes, and no rates for them.
        if sizes and size not in sizes:
            offered = ", ".join(f"[{width}, {height}]" for width, height in sizes)
            raise CameraFault("has no picture of camera.size_px", f"Choose from {offered}.")
        return None
    wanted_fps = min(settings.fps or USUAL_FPS, max(mode.fps for mode in modes))
    fast_enough = [mode for mode in modes if mode.fps >= wanted_fps * (1 - SAME_FPS)]
    # Of equals, min keeps the first, and the modes come in the order of their cost.
    return min(fast_enough, key=lambda mode: round(mode.fps - wanted_fps))


def _options_for(mode: Mode | None, settings: CameraSettings) -> dict[str, str]:
    size = mode.size if mode else settings.size_px
    pixel_format = mode.pixel_format if mode else settings.pixel_format
    fps = mode.fps if mode else settings.fps
    # FFmpeg would otherwise study the first frames, and hold their buffers.
    options = {"probesize": "32", "analyzeduration": "0"}
    if size:
        options["video_size"] = "{}x{}".format(*size)
    if pixel_format:
        options["input_format"] = pixel_format
    if fps:
        options["framerate"] = str(Fraction(fps).limit_denominator(1001))
    return options


def _warn_if_refused(path: str, wanted_fps: float | None, fps: float) -> None:
    if wanted_fps and fps and abs(fps / wanted_fps - 1) > SAME_FPS:
        warn_once(
            f"The camera {path} refuses camera.fps = {wanted_fps:g}, and runs at {fps:.4g} fps. "
            f"`v4l2-ctl --list-formats-ext -d {path}` lists the rates for each size and format."
        )


def _set_controls(device: Device, settings: CameraSettings) -> None:
    controls = []
    if settings.gain is not None:
        controls.append(("gain", GAIN, round(settings.gain)))
    if settings.exposure_ms:
        tenths_of_ms = max(1, round(settings.exposure_ms * 10))
        controls.append(("exposure_ms", EXPOSURE_MODE, MANUAL))
        controls.append(("exposure_ms", EXPOSURE, tenths_of_ms))
    for key, control, value in controls:
        try:
            device.set_control(control, value)
        except OSError as error:
            remedy = "Take the key out of the config, or give a value that `v4l2-ctl --list-ctrls` allows."
            raise CameraFault(f"does not take camera.{key}: {error.strerror}", remedy) from error
