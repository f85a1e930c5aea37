"""The console's HTTP interface. Each view's routes are in a module of `routes`."""

import sqlite3

from fastapi import FastAPI
from fastapi.responses import JSONResponse

from pickline.config.file import ReadOnlyConfigError
from pickline.console.config_editor import ChangedMeanwhileError, ConfigEditor
from pickline.console.messages import ConsoleSetup
from pickline.console.relay import Relay
from pickline.console.review_editor import NamedAlreadyError, ReviewEditor
from pickline.console.routes import audit, history, live, loads, settings, switches, teach
from pickline.console.site import guarded_app
from pickline.journal.audit import AuditConflictError

MOST_BODY_BYTES = 20_000
READ_ONLY = "Not saved: the line may not write its config file. Have these lines put in it:"


def make_app(setup: ConsoleSetup, relay: Relay) -> FastAPI:
    app = guarded_app(setup.config.name, setup.config.console.token, "index.html", MOST_BODY_BYTES)
    config_editor = ConfigEditor(setup)
    review_editor = ReviewEditor(setup.config)
    app.include_router(live.routes(setup, relay, app.state.credentials))
    app.include_router(switches.routes(setup, relay))
    app.include_router(settings.routes(setup, relay, config_editor, review_editor))
    app.include_router(teach.routes(setup, relay, config_editor, review_editor))
    app.include_router(audit.routes(setup, relay))
    app.include_router(loads.routes(setup, relay))
    app.include_router(history.routes(setup))
    for conflict in (ChangedMeanwhileError, NamedAlreadyError, AuditConflictError):
        app.add_exception_handler(conflict, lambda _, error: JSONResponse({"detail": str(error)}, 409))
    for failure in (sqlite3.Error, OSError):
        app.add_exception_handler(failure, _disk_failure)
    app.add_exception_handler(ReadOnlyConfigError, _read_only)
    return app


def _disk_failure(_: object, error: Exception) -> JSONResponse:
    cause = getattr(error, "strerror", None) or error
    return JSONResponse({"detail": f"The line's disk cannot be used ({cause}), so nothing was saved."}, 503)


def _read_only(_: object, error: Exception) -> JSONResponse:
    assert isinstance(error, ReadOnlyConfigError)
    return JSONResponse({"detail": READ_ONLY, "paste": error.paste}, 422)
