"""Whether a live camera's frames can be given their capture times."""

import re
from collections.abc import Iterator

from pickline.camera.clock import ClockState
from pickline.camera.frame import Source
from pickline.camera.live import LiveCamera
from pickline.config.camera import CameraConfig
from pickline.doctor.finding import Finding

CHECK = "camera clock"
WRONG_RATE = 0.005
"""A few seconds cannot tell a smaller error from jitter. A running line measures and corrects those too."""


def check_camera_clock(source: Source) -> Finding:
    """For a source that has been read for a few seconds."""
    if not isinstance(source, LiveCamera):
        return Finding(CHECK, "skipped", "a recording has only its own timestamps")
    clock = source.clock
    if clock is None:
        return Finding(CHECK, "ok", "this computer stamps the frames")
    if clock.doubt:
        return Finding.of_error(CHECK, clock.doubt)
    if not clock.has_stamps:
        remedy = "Any delay on the way will put picks out of place. Use a source that stamps its frames."
        return Finding(CHECK, "warning", "the frames have no timestamps, so their arrival counts", remedy)
    if clock.state is ClockState.MEASURING:
        return Finding(CHECK, "failed", "the stream broke off before it was measured", "Check the camera's link.")
    detail = f"it counts {1 / clock.rate:.3f} s for each second; the jitter is {clock.jitter_s * 1000:.0f} ms"
    if clock.steps:
        detail += f"; steps in its timestamps: {clock.steps}"
    sound = abs(clock.rate - 1) <= WRONG_RATE and not clock.steps
    remedy = "A line corrects this, but not a recording. Set the camera to a frame rate that it keeps in this light."
    return Finding.of(CHECK, sound, detail, remedy, serious=False)


def check_camera_delay(camera: CameraConfig) -> Iterator[Finding]:
    """An RTSP stream's timestamps cannot show its delay, so only the config can give it."""
    if not re.match(r"rtsp\w*://|gst://.*rtspsrc", camera.source, re.IGNORECASE):
        return
    if camera.latency_ms:
        yield Finding("camera delay", "ok", f"{camera.latency_ms:g} ms, by the config")
        return
    detail = "camera.latency_ms is not set, so picks land behind their pieces"
    remedy = "Measure it with `pickline calibrate` and an encoder, or from the first picks at two belt speeds."
    yield Finding("camera delay", "warning", detail, remedy)
