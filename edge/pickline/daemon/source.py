"""Opens the source that a config names."""

from pathlib import Path

from pickline.camera.frame import Source
from pickline.camera.recording import Recording
from pickline.daemon.config import CameraConfig
from pickline.errors import PicklineError
from pickline_bridge.address import hide_secrets

FOLDER_FPS = 30.0
_KINDS = "Give rtsp://..., a V4L2 device such as /dev/video0, a video file or a folder of frames."


def open_source(camera: CameraConfig, decoder_threads: int = 0) -> Source:
    source, path = camera.source, Path(camera.source)
    if source.lower().startswith(("rtsp://", "rtsps://")):
        from pickline.camera.live import rtsp_camera

        return rtsp_camera(source)
    if "://" in source or not path.exists():
        raise PicklineError(f"camera.source is {hide_secrets(source)}, and there is no such camera or file.\n{_KINDS}")
    if path.is_char_device():
        from pickline.camera.live import v4l2_camera

        return v4l2_camera(source, camera.size_px, camera.fps, camera.pixel_format)
    if path.is_dir():
        from pickline.camera.folder import folder_frames

        return Recording(source, folder_frames(path, camera.fps or FOLDER_FPS))
    from pickline.camera.video import video_frames

    return Recording(source, video_frames(path, decoder_threads))
