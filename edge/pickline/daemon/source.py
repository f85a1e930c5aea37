"""Opens the source that a config names."""

from pathlib import Path

from pickline.camera.frame import Source
from pickline.camera.recording import Recording
from pickline.config.camera import CameraConfig
from pickline.errors import PicklineError
from pickline.jetson import is_jetson
from pickline_bridge.address import hide_secrets

FOLDER_FPS = 30.0
_KINDS = "Give rtsp://..., /dev/video0, csi://0, aravis://ID, gst://PIPELINE, a video file or a folder of frames."


def open_source(camera: CameraConfig, decoder_threads: int = 0) -> Source:
    source, path = camera.source, Path(camera.source)
    if "://" in source and (live := _by_scheme(camera)):
        return live
    if "://" in source or not path.exists():
        raise PicklineError(f"camera.source is {hide_secrets(source)}, and there is no such camera or file.\n{_KINDS}")
    if path.is_char_device():
        from pickline.camera.ffmpeg import v4l2_camera

        return v4l2_camera(source, camera)
    if path.is_dir():
        from pickline.camera.folder import folder_frames

        return Recording(source, folder_frames(path, camera.fps or FOLDER_FPS))
    from pickline.camera.video import video_frames

    return Recording(source, video_frames(path, decoder_threads))


def _by_scheme(camera: CameraConfig) -> Source | None:
    scheme, rest = camera.source.split("://", 1)
    scheme = scheme.lower()
    if scheme in ("rtsp", "rtsps", "gst") and (camera.exposure_ms or camera.gain is not None):
        where = "in the pipeline" if scheme == "gst" else "on the camera's own page"
        raise PicklineError(f"camera.exposure_ms and gain cannot be set over {scheme}://. Set them {where}.")
    if scheme in ("rtsp", "rtsps") and not (camera.decoder == "jetson" if camera.decoder else is_jetson()):
        from pickline.camera.ffmpeg import rtsp_camera

        return rtsp_camera(camera.source)
    if scheme == "aravis":
        from pickline.camera.aravis import aravis_camera

        return aravis_camera(rest, camera)
    if scheme.startswith("rtsp") or (scheme == "csi" and rest.isdecimal()) or (scheme == "gst" and rest.strip()):
        from pickline.camera import gstreamer

        if scheme == "csi":
            return gstreamer.csi_camera(int(rest), camera)
        return gstreamer.pipeline_camera(rest) if scheme == "gst" else gstreamer.rtsp_camera(camera.source)
    return None
