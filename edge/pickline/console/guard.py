"""Who may use the console: never another site's page, and off loopback only those with the token."""

import hashlib
import hmac
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pickline.errors import PicklineError
from pickline_bridge.address import is_loopback

OPEN_PATHS = "/", "/healthz", "/api/session"
PROXY_HEADERS = "forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
NO_TOKEN = "The file with the token cannot be read, or holds no token. No one can sign in until it is mended."


class Credentials:
    """The token, and the sessions that follow from it. It is read for each request, so a new one counts at once."""

    def __init__(self, name: str, read_token: Callable[[], str | None]) -> None:
        self._read_token = read_token
        self.required = read_token() is not None
        # Cookies know no ports, and a device may have several lines.
        self.cookie = f"pickline-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    def session_for(self, given: str) -> str | None:
        """What a browser keeps in place of the token. None if `given` is not the token."""
        token = self._token()
        return _session(token) if token and _same_secret(given.strip(), token) else None

    def admit(self, request: Request) -> bool:
        token = self._token()
        if token is None:
            return True
        if _same_secret(request.headers.get("authorization", ""), f"Bearer {token}"):
            return True
        return _same_secret(request.cookies.get(self.cookie, ""), _session(token))

    def _token(self) -> str | None:
        try:
            return self._read_token()
        except (OSError, PicklineError):
            raise HTTPException(503, NO_TOKEN) from None


class Guard:
    """ASGI middleware that refuses other sites' pages, oversized bodies, and requests without the token."""

    def __init__(self, app: ASGIApp, credentials: Credentials, most_body: int) -> None:
        self._app = app
        self._credentials = credentials
        self._most_body = most_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        answer = self._app
        try:
            if scope["type"] == "http":
                self._check(Request(scope))
        except HTTPException as refusal:
            answer = JSONResponse({"detail": refusal.detail}, refusal.status_code)
        await answer(scope, receive, with_headers)

    def _check(self, request: Request) -> None:
        headers = request.headers
        path = request.scope["path"]
        # Another site can make its own name lead to this machine, and its page is then of the same origin.
        if not self._credentials.required and not is_loopback(_host_name(headers.get("host", ""))):
            raise HTTPException(403, "With no token, the console answers only to localhost.")
        if not self._credentials.required and any(name in headers for name in PROXY_HEADERS):
            raise HTTPException(403, "With no token, the console does not answer through a proxy. Set a token_file.")
        if path != "/" and self._is_from_another_site(headers):
            raise HTTPException(403, "Another site's page may not use the console.")
        if request.method not in ("GET", "HEAD"):
            self._check_body(headers)
        if path not in OPEN_PATHS and not path.startswith("/static/") and not self._credentials.admit(request):
            raise HTTPException(401, "Sign in with the token.")

    def _is_from_another_site(self, headers: Headers) -> bool:
        site = headers.get("sec-fetch-site", "none")
        if site not in ("none", "same-origin"):
            return True
        if "origin" not in headers:
            return False
        origin = urlsplit(headers["origin"]).netloc
        if origin == headers.get("host"):
            return False
        # A proxy may have replaced Host. It opens the console to others, so it is served only with a token.
        through_proxy = site == "same-origin" or origin == headers.get("x-forwarded-host")
        return not (through_proxy and self._credentials.required)

    def _check_body(self, headers: Headers) -> None:
        if not headers.get("content-type", "").startswith("application/json"):
            raise HTTPException(415, "Send JSON, with Content-Type: application/json.")
        if int(headers.get("content-length", self._most_body + 1)) > self._most_body:
            raise HTTPException(413, f"Send a Content-Length of at most {self._most_body}.")


def _host_name(host: str) -> str:
    """Without the port, and without the brackets of an IPv6 address."""
    without_port = host if host.endswith("]") else host.rsplit(":", 1)[0]
    return without_port.strip("[]")


def _same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _session(token: str) -> str:
    return hashlib.sha256(f"session {token}".encode()).hexdigest()
