import json
import urllib.error
import urllib.request

import pytest

from pickline.twin.broker import free_port
from tests.support.rig import Rig


class Site(Rig):
    def open(self, broker, **console):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.add_picker(f"mqtt://127.0.0.1:{broker.port}")
        self.config |= {"console": {"port": port, "doubt_below": 1, **console}, "recipes": {"clean": {"*": {"bin": 2}}}}
        self.config["materials"] = {"brick": {"kg_per_m2": 100}}
        self.start()
        self.picks_again()
        return self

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


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site
