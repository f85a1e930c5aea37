"""Who may use the console: never another site's page, and off loopback only those with the token."""

import hashlib
import hmac
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pickline_bridge.address import is_loopback

COOKIE = "pickline"
OPEN = "/", "/healthz", "/api/session"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def same_secret(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def session_for(token: str) -> str:
    """A browser keeps this, and not the token itself."""
    return hashlib.sha256(f"session {token}".encode()).hexdigest()


def cookie_for(line: str) -> str:
    """Cookies know no ports, and a device may have several lines."""
    return f"{COOKIE}-{hashlib.sha256(line.encode()).hexdigest()[:8]}"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, line: str, most_body: int) -> None:
        self._app, self._token, self._cookie, self._most_body = app, token, cookie_for(line), most_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        answer = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        await answer(scope, receive, with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        # Another site can make its own name lead to this machine, and its page is then of the same origin.
        if not self._token and not is_loopback(host.rsplit(":", 1)[0].strip("[]") if host[-1:] != "]" else host[1:-1]):
            return 403, "With no token, the console answers only to localhost."
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if (foreign and path != "/") or (origin is not None and urlsplit(origin).netloc != host):
            return 403, "Another site's page may not use the console."
        if request.method not in ("GET", "HEAD"):
            if not headers.get("content-type", "").startswith("application/json"):
                return 415, "Send JSON, with Content-Type: application/json."
            if int(headers.get("content-length", self._most_body + 1)) > self._most_body:
                return 413, f"Send a Content-Length of at most {self._most_body}."
        if not self._token or path in OPEN or path.startswith("/static/"):
            return None
        bearer = same_secret(headers.get("authorization", ""), f"Bearer {self._token}")
        if bearer or same_secret(request.cookies.get(self._cookie, ""), session_for(self._token)):
            return None
        return 401, "Give the token from console.token_file."
