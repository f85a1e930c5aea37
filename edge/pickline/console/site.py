"""What the line's console and the gate's share: the guard, signing in, the pages and the server."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, HTTPException, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from pickline.console.guard import Credentials, Guard
from pickline.errors import PicklineError

STATIC = Path(__file__).with_name("static")
SESSION_S = 30 * 86_400


def guarded_app(name: str, token: Callable[[], str | None], page: str, most_body: int = 10_000) -> FastAPI:
    """An app that serves `page` and signs browsers in. `token` reads the present token, or gives None for none."""
    credentials = Credentials(name, token)
    # FastAPI's own pages of documentation load their scripts from a CDN.
    app = FastAPI(title="pickline", version=version("pickline"), docs_url=None, redoc_url=None)
    app.state.credentials = credentials
    app.add_middleware(Guard, credentials, most_body)
    app.add_exception_handler(PicklineError, lambda _, error: JSONResponse({"detail": str(error)}, 422))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.get("/", include_in_schema=False)(lambda: FileResponse(STATIC / page))

    @app.exception_handler(RequestValidationError)
    def refuse(_: object, error: RequestValidationError) -> JSONResponse:
        """FastAPI's own answer quotes the input, which may be a token, a photo, or a NaN that JSON cannot hold."""
        return JSONResponse({"detail": faults_in_words(error.errors())}, 422)

    @app.post("/api/session", status_code=204)
    async def sign_in(given: Annotated[str, Body(embed=True, alias="token")], response: Response) -> None:
        """Gives a browser its cookie. A program sends `Authorization: Bearer TOKEN` instead."""
        session = credentials.session_for(given)
        if session is None:
            raise HTTPException(401, "That is not the token.")
        response.set_cookie(credentials.cookie, session, max_age=SESSION_S, httponly=True, samesite="strict")

    return app


def faults_in_words(faults: Sequence[Any]) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in faults[:10])


def server_for(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="error", limit_concurrency=200, ws="none", proxy_headers=False))
