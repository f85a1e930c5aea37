"""Opens the source that a config names. Each kind's library is imported only when it is needed."""

from pathlib import Path

from pickline.camera.frame import Source
from pickline.camera.recording import Recording
from pickline.camera.rtsp import checked_url
from pickline.camera.skipping import FrameSkipper
from pickline.config.camera import CameraConfig
from pickline.errors import PicklineError
from pickline.jetson import is_jetson
from pickline_bridge.address import hide_secrets

FOLDER_FPS = 30.0
_KINDS = "Give rtsp://..., /dev/video0, csi://0, aravis://ID, gst://PIPELINE, a video file or a folder of frames."


def open_source(camera: CameraConfig, decoder_threads: int = 0) -> Source:
    source = _by_scheme(camera) if "://" in camera.source else _by_path(camera, decoder_threads)
    if source is None:
        name = hide_secrets(camera.source)
        raise PicklineError(f"camera.source is {name}, and there is no such camera or file.\n{_KINDS}")
    return source


def _by_path(camera: CameraConfig, decoder_threads: int) -> Source | None:
    path = Path(camera.source)
    if not path.exists():
        return None
    if path.is_char_device():
        from pickline.camera.v4l2 import v4l2_camera

        return v4l2_camera(camera.source, camera)
    if path.is_dir():
        from pickline.camera.folder import folder_frames

        return Recording(camera.source, folder_frames(path, camera.fps or FOLDER_FPS))
    from pickline.camera.video import video_frames

    skipper = FrameSkipper()
    return Recording(camera.source, video_frames(path, decoder_threads, skipper), skipper)


def _by_scheme(camera: CameraConfig) -> Source | None:
    scheme, rest = camera.source.split("://", 1)
    scheme = scheme.lower()
    if scheme in ("rtsp", "rtsps", "gst") and (camera.exposure_ms or camera.gain is not None):
        where = "in the pipeline" if scheme == "gst" else "on the camera's own page"
        raise PicklineError(f"camera.exposure_ms and gain cannot be set over {scheme}://. Set them {where}.")
    if scheme.startswith("rtsp"):
        return _rtsp_camera(camera, scheme)
    if scheme == "aravis":
        from pickline.camera.aravis import aravis_camera

        return aravis_camera(rest, camera)
    if scheme == "csi" and rest.isdecimal():
        from pickline.camera.gstreamer import csi_camera

        return csi_camera(int(rest), camera)
    if scheme == "gst" and rest.strip():
        from pickline.camera.gstreamer import pipeline_camera

        return pipeline_camera(rest)
    return None


def _rtsp_camera(camera: CameraConfig, scheme: str) -> Source:
    """Only GStreamer knows the schemes other than rtsp and rtsps, such as rtsph for a tunnel through HTTP."""
    url = checked_url(camera.source)
    decoder = camera.decoder or ("jetson" if is_jetson() else "cpu")
    if decoder == "cpu" and scheme in ("rtsp", "rtsps"):
        from pickline.camera import ffmpeg

        return ffmpeg.rtsp_camera(url)
    from pickline.camera import gstreamer

    return gstreamer.rtsp_camera(url)
