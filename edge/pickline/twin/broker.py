"""An MQTT broker from the amqtt library, on loopback, in a process that ends with its parent."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pickline.errors import PicklineError


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Gives its URL."""
    port = free_port()
    command = [sys.executable, "-m", __name__, str(port)]
    # In a session of its own it outlives a Ctrl-C, and so carries the line's last messages.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as broker:
        if not (broker.stdout and broker.stdout.readline()):
            raise PicklineError("The embedded MQTT broker did not start. Its message is above.")
        yield f"mqtt://127.0.0.1:{port}"


async def _serve(port: int) -> None:
    from amqtt.broker import Broker

    listeners = {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    print("ready", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    import logging
    import os

    # A plant's broker is elsewhere. This one shares the cores, and must not push the line off its own on waking.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    logging.disable(logging.WARNING)
    asyncio.new_event_loop().run_until_complete(_serve(int(sys.argv[1])))
    os._exit(0)  # nothing is stored, and amqtt's own shutdown waits for its clients
