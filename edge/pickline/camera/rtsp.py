"""The address of an RTSP camera, for FFmpeg and GStreamer alike."""

import re

from pickline.errors import PicklineError

RTSP_REMEDY = "Check camera.source, the camera's power and cable, and its user and password."
_HOST_AND_PORT = re.compile(r"(\[[^]]+]|[^:#@]+)(:\d+)?")


def checked_url(url: str) -> str:
    """The URL with any @ in its password encoded. One whose host cannot be told for certain is refused."""
    scheme, rest = url.split("://", 1)
    authority = re.split(r"[/?]", rest, maxsplit=1)[0]
    after = rest[len(authority) :]
    login, at, host = authority.rpartition("@")
    # In a password, / and ? end the authority too soon, and what then stands for the port is no number.
    cut_short = "@" in after and not _HOST_AND_PORT.fullmatch(host)
    if "#" in login or cut_short:
        raise PicklineError(
            "The user or password in camera.source holds #, / or ?, which a URL gives a meaning of its own.\n"
            "Write # as %23, / as %2F and ? as %3F. A % is written %25."
        )
    if not _HOST_AND_PORT.fullmatch(host):
        raise PicklineError(
            "camera.source has no host, or its port is no number.\nWrite rtsp://USER:PASSWORD@HOST:PORT/PATH."
        )
    return f"{scheme.lower()}://{login.replace('@', '%40')}{at}{host}{after}"
