"""The gate as a service, over HTTP and MQTT."""

import json
import logging
import sqlite3
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from fastapi.responses import JSONResponse
from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError
from pydantic_core import from_json

from pickline.config.listening import url_of
from pickline.console.site import faults_in_words, guarded_app, server_for
from pickline.errors import PicklineError
from pickline.gate.config import GateConfig
from pickline.gate.desk import Desk, Weighing
from pickline.gate.ledger import ConflictError, Ledger
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection

log = logging.getLogger(__name__)

USUAL_PORT, MOST_BYTES = 8091, 16_000_000
UNWRITTEN = "The journal cannot be written, so nothing was decided: {}. Check the disk, and send it again."


def serve(config: GateConfig) -> None:
    """Until SIGINT or SIGTERM."""
    with ExitStack() as stack:
        ledger = stack.enter_context(closing(Ledger(Path(str(config.state_dir)))))
        desk, token = Desk(config, ledger), config.console.token()
        # A weighbridge is set up for one port, so no other will do.
        listener = stack.enter_context(config.console.listen(USUAL_PORT, or_any=False))
        topics = stack.enter_context(closing(Topics(config.broker, config.name, desk))) if config.broker else None
        app = _app(guarded_app(config.name, token, "gate.html", MOST_BYTES), config.name, desk, ledger, topics)
        log.info("%s is ready at %s, and judges by %s", config.name, url_of(listener), desk.judge.method)
        server_for(app).run([listener])


class Topics:
    def __init__(self, url: str, name: str, desk: Desk) -> None:
        self._root, self._desk, self._open = f"pickline/{name}/gate", desk, threading.Event()
        presence = f"{self._root}/available", "online", "offline"
        self.connection = Connection(Address.parse(url), {f"{self._root}/reading": self._on_reading}, presence)
        self._open.set()

    def close(self) -> None:
        self.connection.close()

    def _on_reading(self, message: MQTTMessage) -> None:
        if message.payload:
            answer = json.dumps(self._answer(bytes(message.payload)))
            self._open.wait(1)  # a retained reading comes before the connection has been handed over
            self.connection.publish(f"{self._root}/decision", answer)

    def _answer(self, payload: bytes) -> dict[str, Any]:
        ticket = None
        try:
            if len(payload) > MOST_BYTES:
                raise PicklineError(f"A reading may have {MOST_BYTES} bytes at most.")
            with suppress(ValueError, LookupError, TypeError):
                ticket = str(from_json(payload)["id"])[:100]
            return self._desk.answer(Weighing.model_validate_json(payload))
        except ValidationError as error:
            return {"id": ticket, "error": faults_in_words(error.errors())}
        except PicklineError as error:
            return {"id": ticket, "error": str(error)}
        except sqlite3.Error as error:
            return {"id": ticket, "error": UNWRITTEN.format(error)}


def _app(app: FastAPI, name: str, desk: Desk, ledger: Ledger, topics: Topics | None) -> FastAPI:
    app.add_exception_handler(ConflictError, lambda _, error: JSONResponse({"detail": str(error)}, 409))
    app.add_exception_handler(sqlite3.Error, lambda _, error: JSONResponse({"detail": UNWRITTEN.format(error)}, 503))

    @app.post("/api/readings")
    def judge(reading: Weighing) -> dict[str, Any]:
        """Judges a load, and journals the decision."""
        return desk.answer(reading)

    @app.get("/api/decisions")
    def decisions(count: Annotated[int, Query(ge=1, le=10_000)] = 50) -> dict[str, Any]:
        """The latest first."""
        about = {"name": name, "method": desk.judge.method, "inert_above": desk.judge.inert_above}
        return about | {"problem": topics and topics.connection.problem, "decisions": ledger.latest(count)}

    @app.get("/healthz")
    def health(response: Response) -> dict[str, list[str]]:
        response.status_code = 503 if (lost := topics and topics.connection.problem) else 200
        return {"alarms": ["broker"] if lost else []}

    return app
