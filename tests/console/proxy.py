"""A reverse proxy with nginx's habits: it serves under a prefix, replaces Host, and has error pages of its own."""

import http.client
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/lines/one"


class Proxy(ThreadingHTTPServer):
    block_on_close = False

    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream_port = upstream_port
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}/"
        self.error_pages = 0
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(f"{PREFIX}/"):
            self.send_error(404)
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Connection")}
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            try:
                upstream.request(self.command, self.path.removeprefix(PREFIX), body or None, headers)
                answer = upstream.getresponse()
            except OSError:
                self.server.error_pages += 1
                self.send_error(502)
                return
            with suppress(OSError, http.client.HTTPException):
                self._pass_on(answer)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass

    def _pass_on(self, answer):
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        for chunk in iter(answer.read1, b""):
            self.wfile.write(chunk)
