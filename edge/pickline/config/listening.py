"""Where a console listens, and with which token."""

import errno
import socket
from pathlib import Path

from pydantic import Field, ValidationInfo, field_validator
from typing_extensions import Self

from pickline.config.settings import Section, anchored
from pickline.errors import PicklineError
from pickline_bridge.address import is_loopback


class Listening(Section):
    """The keys that a line's [console] section and the gate's have in common."""

    token_file: str | None = Field(None, min_length=1, description="a file that holds the token")
    host: str = Field("127.0.0.1", min_length=1, description='the address to listen on, as in "127.0.0.1"')
    port: int | None = Field(None, ge=1, le=65535, description="the port to listen on")

    @field_validator("host")
    @classmethod
    def _guarded(cls, host: str, info: ValidationInfo) -> str:
        if not is_loopback(host) and not info.data.get("token_file"):
            raise ValueError("other computers could then reach the console, so it needs a token_file")
        return host

    def anchored(self, folder: Path) -> Self:
        return self.model_copy(update={"token_file": self.token_file and anchored(folder, self.token_file)})

    def token(self) -> str | None:
        return read_token(self.token_file) if self.token_file else None

    def listen(self, usual_port: int, or_any: bool = True) -> socket.socket:
        listener = self._bound(usual_port, or_any)
        # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def _bound(self, usual_port: int, or_any: bool) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port or usual_port), family=family)
        except OSError as error:
            if or_any and self.port is None and error.errno == errno.EADDRINUSE:  # by another line on this device
                return socket.create_server((self.host, 0), family=family)
            raise PicklineError(
                f"The console cannot listen on {self.host}: {error.strerror}.\nCheck console.host and port."
            ) from error


def read_token(file: str) -> str:
    token = Path(file).read_text("utf-8-sig", "replace").strip()
    if not (len(token) >= 16 and token.isascii() and token.isprintable()):
        raise PicklineError(
            f"{file} must hold one line of 16 or more plain characters.\nMake one with `openssl rand -hex 16`."
        )
    return token


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
