"""The [belt] and [encoder] sections of a config."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from pickline.config.settings import Section
from pickline_bridge.address import Address

FARTHEST_MM = 50_000


def _encoder_url(url: str) -> str:
    Address.parse(url, encoder=True)
    return url


def _run_signal_url(url: str) -> str:
    Address.parse(url, run_signal=True)
    return url


class BeltConfig(Section):
    """The window that the camera watches, and what is known of the belt's speed."""

    corners_px: tuple[tuple[float, float], tuple[float, float], tuple[float, float], tuple[float, float]] = Field(
        description="four [x, y] points: upstream y=0, upstream y=width, downstream y=width, downstream y=0"
    )
    width_mm: float = Field(ge=50, le=4000, description="the window's width across the belt, in millimetres")
    length_mm: float = Field(ge=50, le=4000, description="the window's length along the belt, in millimetres")
    speed_mm_s: float | None = Field(
        None,
        ge=10,
        le=10_000,
        description="the belt's speed in mm/s, or leave the key out to have it measured",
    )
    run_signal: Annotated[str, AfterValidator(_run_signal_url)] | None = Field(
        None, description="the URL of the topic, coil or controller that says whether the drive runs"
    )
    max_blind_mm: float = Field(
        1500, ge=100, le=FARTHEST_MM, description="how far the belt may run with no sign of it in the picture"
    )
    min_piece_mm: float | None = Field(
        None, gt=0, le=4000, description="the length of the smallest piece that matters, in millimetres"
    )

    @field_validator("corners_px")
    @classmethod
    def _go_round(cls, corners: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        outline = np.array(corners, np.float32)
        if not cv2.isContourConvex(outline) or cv2.contourArea(outline) < 32 * 32:
            raise ValueError("they must go round a window of at least 32x32 pixels, without crossing")
        return corners

    @field_validator("run_signal")
    @classmethod
    def _vouches_for_a_set_speed(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url and "speed_mm_s" in info.data and info.data["speed_mm_s"] is None:
            raise ValueError("it needs belt.speed_mm_s, the speed at which the drive then runs")
        return url

    @property
    def run_signal_address(self) -> Address | None:
        return Address.parse(self.run_signal, run_signal=True) if self.run_signal else None


class EncoderConfig(Section):
    """Where the encoder's count comes from, and its scale."""

    url: Annotated[str, AfterValidator(_encoder_url)] = Field(description="a controller, a Modbus register or a topic")
    mm_per_count: float = Field(ge=-20, le=20, description="the travel for one count, negative if it counts down")
    bits: Literal[16, 32] = Field(32, description="the counter's width")

    @field_validator("bits")
    @classmethod
    def _as_the_protocol_has_it(cls, bits: int, info: ValidationInfo) -> int:
        if bits != 32 and info.data.get("url", "").startswith("serial"):
            raise ValueError("a serial controller's count has 32")
        return bits

    @field_validator("mm_per_count")
    @classmethod
    def _not_too_fine(cls, mm: float) -> float:
        if abs(mm) < 0.005:
            raise ValueError("it must be 0.005 or more, in either direction")
        return mm

    @property
    def address(self) -> Address:
        return Address.parse(self.url, encoder=True)
