"""The console's process. Its arguments are the descriptors of the listening socket and of the daemon's pipe."""

import asyncio
import os
import socket
import sys
from multiprocessing.connection import Connection


async def _serve(listener: socket.socket, pipe: Connection) -> None:
    from pickline.console.api import make_app
    from pickline.console.relay import Relay
    from pickline.console.site import server_for

    setup = pipe.recv()
    relay = Relay(pipe, on_lost=lambda: os._exit(0))  # the daemon is gone, and its port must be free for the next
    await server_for(make_app(setup, relay)).serve([listener])


if __name__ == "__main__":
    # Before the imports, which take a second. The line then comes first.
    os.nice(19)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1])), Connection(int(sys.argv[2]))))
