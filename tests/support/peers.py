"""Real servers for the tests, all on loopback, and ways to wait for them."""

import getpass
import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from paho.mqtt import client as paho

from pickline.twin.broker import free_port
from pickline_bridge.messages import Pick, unix_ms

RUN_ID = "0123456789ab"


def eventually(check, timeout_s=20):
    """The first true value of `check()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def pickline(*arguments, **options):
    command = [sys.executable, "-m", "pickline", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def a_pick(number=1, due_in_ms=5000, **fields):
    due = round(unix_ms()) + due_in_ms
    usual = {"revision": 0, "material": "brick", "bin": 1, "belt_mm": 1234.5, "x_mm": 950, "y_mm": 210.5}
    usual |= {"due_unix_ms": due, "expires_unix_ms": due + 50, "speed_mm_s": 600, "angle_deg": 90, "opening_mm": 70}
    return Pick(id=f"{RUN_ID}-{number}", run_id=RUN_ID, **usual | fields)


class Server:
    def __init__(self, command, port):
        self._command, self.port = command, port
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, 0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        eventually(self._listening)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()

    def _listening(self):
        assert self.process.poll() is None, f"{self._command} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def mosquitto_program():
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "mosquitto is missing: `make test` installs it"
    return program


def mosquitto(folder, *settings):
    port, config = free_port(), folder / "mosquitto.conf"
    lines = [
        f"user {getpass.getuser()}",
        f"listener {port} 127.0.0.1",
        "set_tcp_nodelay true",
        *(settings or ["allow_anonymous true"]),
    ]
    config.write_text("\n".join([*lines, ""]))
    return Server([mosquitto_program(), "-c", config], port)


def rtsp_server(*size):
    """GStreamer's bindings belong to Debian's own Python."""
    port = free_port()
    return Server(["/usr/bin/python3", Path(__file__).with_name("rtsp_server.py"), str(port), *map(str, size)], port)


class Client:
    """A plain paho client, such as an integrator would write."""

    def __init__(self, port, topic="#", user=None):
        self.heard, subscribed = [], queue.Queue()
        self._client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self._client.on_connect = lambda client, *_: client.subscribe(topic, 1)
        self._client.on_subscribe = lambda *_: subscribed.put(True)
        self._client.on_message = lambda _c, _u, message: self.heard.append(message)
        if user:
            self._client.username_pw_set(user, "pw")
        self._client.connect("127.0.0.1", port)
        self._client.loop_start()
        subscribed.get(timeout=20)

    def texts(self, ending):
        return [message.payload.decode() for message in self.heard if message.topic.endswith(ending)]

    def objects(self, ending):
        return [json.loads(text) for text in self.texts(ending)]

    def publish(self, topic, payload, retain=False):
        self._client.publish(
            topic, payload if isinstance(payload, str) else json.dumps(payload), 1, retain
        ).wait_for_publish(20)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
