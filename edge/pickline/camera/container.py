"""Opens a video file or a stream with FFmpeg."""

from typing import Any

import av
from av.container import InputContainer

_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Recorders write titles in their own code page, which PyAV refuses by default. From 19 on it has no such option."""


def open_container(url: str, **options: Any) -> InputContainer:
    """For reading, whatever the encoding of its tags. The options are those of `av.open`."""
    container: InputContainer = av.open(url, "r", **_ANY_TAGS, **options)
    return container
