"""The [camera] section of a config."""

from typing import Annotated, Literal

from pydantic import Field

from pickline.config.settings import Section


class CameraConfig(Section):
    """The camera over the belt: where its frames come from, where it hangs, and what is asked of it."""

    source: str = Field(
        min_length=1,
        description="rtsp://..., /dev/video0, csi://0, aravis://ID, gst://PIPELINE, a video file or a folder of frames",
    )
    latency_ms: float = Field(0, ge=0, le=2000, description="the time from exposure to a frame's arrival")
    height_mm: float | None = Field(None, ge=300, le=20_000, description="the lens's height above the belt")
    below_mm: tuple[float, float] | None = Field(None, description="[x, y] of the point of the belt under the lens")
    lens: tuple[float, float, float, float, float, float, float] | None = Field(
        None, description="what `pickline calibrate` writes: [focal length, centre x, centre y, k1, k2, p1, p2]"
    )
    fps: float | None = Field(None, gt=0, le=1000, description="the frame rate of a folder or a camera")
    size_px: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]] | None = Field(
        None, description="the camera's picture size, such as [1920, 1080]"
    )
    pixel_format: str | None = Field(None, description='the camera\'s format, such as "mjpeg" or "BayerRG8"')
    exposure_ms: float | None = Field(None, ge=0.001, le=100, description="a fixed exposure time")
    gain: float | None = Field(None, ge=0, le=65535, description="a fixed gain, in the camera's own unit")
    decoder: Literal["cpu", "jetson"] | None = Field(None, description="the decoder for RTSP")
