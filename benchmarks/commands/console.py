"""The console's requests, beside a running line."""

import http.client
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.commands.records import LARGE, LAST_TICKET, SMALL, Records
from benchmarks.commands.timing import exchange
from tests.support.rig import Rig


class Browser:
    """One connection to the console."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """The answer, parsed if it is JSON."""
        content = None if body is None else json.dumps(body).encode()
        self._connection.request(method, path, content, {"Content-Type": "application/json"})
        answer = self._connection.getresponse()
        data = answer.read()
        assert answer.status < 300, (path, data)
        return json.loads(data) if data and answer.getheader("Content-Type") == "application/json" else data

    def time_getting(self, path: str, count: int) -> None:
        exchange(f"GET {path}", lambda _: self.ask("GET", path), count)

    def close(self) -> None:
        self._connection.close()


def measure(folder: Path) -> None:
    for records in (SMALL, LARGE):
        print(f"The console, with {records}")
        home = folder / str(records.days)
        home.mkdir()
        records.write(home / "test.state")
        with Rig(home) as rig, closing(Browser(rig.config["console"]["port"])) as browser:
            rig.start()
            rig.expect("piece")
            _live(browser)
            _history_and_loads(browser, records)
            _teach(browser, records)
            _audit(browser)


def _live(browser: Browser) -> None:
    browser.time_getting("/", 30)
    browser.time_getting("/api/status", 300)
    browser.time_getting("/metrics", 100)
    browser.time_getting("/api/picture.jpg", 10)


def _history_and_loads(browser: Browser, records: Records) -> None:
    browser.time_getting("/api/history?hours=24", 10)
    browser.time_getting(f"/api/history?hours={24 * records.days}&by=day", 3)
    browser.time_getting("/api/loads", 10)
    browser.time_getting("/api/loads?search=nowhere", 10)
    browser.time_getting(f"/api/report.html?load={LAST_TICKET}", 3)
    exchange("POST /api/loads", lambda number: browser.ask("POST", "/api/loads", {"ticket": f"new {number}"}), 3)


def _teach(browser: Browser, records: Records) -> None:
    def name(number: int) -> None:
        browser.ask("POST", "/api/corrections", {"ids": [f"doubt-{records.doubts - 1 - number}"], "material": "wood"})

    browser.time_getting("/api/doubts", 10)
    browser.time_getting("/api/doubts/doubt-1.jpg", 30)
    browser.time_getting("/api/corrections", 10)
    exchange("POST /api/corrections", name, 10)


def _audit(browser: Browser) -> None:
    exchange("POST /api/audit", lambda _: browser.ask("POST", "/api/audit", {}), 2)
    first = browser.ask("GET", "/api/audit")["audit"]["next"]
    browser.time_getting(f"/api/audit/{first}.jpg", 30)
    exchange("PUT /api/audit/N", lambda number: browser.ask("PUT", f"/api/audit/{first + number}", {"answer": "-"}), 30)
    browser.time_getting("/api/audit", 30)
