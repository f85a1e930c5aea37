"""A program's way to a console."""

import json
import urllib.error
import urllib.request


class Caller:
    def ask(self, path, body=None, method=None, **headers):
        """The status and the body."""
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-"): text for name, text in headers.items()
        }
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read()

    def get(self, path):
        return json.loads(self.ask(path)[1])
