import json
import shutil
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

from pickline.twin.broker import free_port
from tests.support.rig import Rig

expect.set_options(timeout=30_000)


class Caller:
    def ask(self, path, body=None, method=None, **headers):
        """The status and the body."""
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-"): text for name, text in headers.items()
        }
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), headers, method=method)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read()

    def get(self, path):
        return json.loads(self.ask(path)[1])


class Site(Rig, Caller):
    def open(self, broker, **console):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.add_picker(f"mqtt://127.0.0.1:{broker.port}")
        self.config |= {"console": {"port": port, "doubt_below": 1, **console}, "recipes": {"clean": {"*": {"bin": 2}}}}
        self.config["materials"] = {"brick": {"kg_per_m2": 100}}
        self.start()
        self.picks_again()
        return self


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 820, "height": 1180}, has_touch=True)
        page.set_default_timeout(60_000)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert page.errors == []
