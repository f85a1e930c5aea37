"""A relay in front of an RTSP server on loopback, which rewrites the RTP timestamps as a camera's bad clock would."""

import contextlib
import socket
import struct
import threading

TICKS_PER_S = 90_000
INTERLEAVED = b"$"


class BadClockRelay:
    """It serves one connection. `stamp` takes a frame's true seconds, from 0, to its stamped ones."""

    def __init__(self, server_port, stamp):
        self._stamp = stamp
        self._first_ticks = None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._server = socket.create_connection(("127.0.0.1", server_port))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.close()
        self._server.close()

    def _serve(self):
        with contextlib.suppress(OSError, struct.error), self._listener.accept()[0] as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_requests, args=[client], daemon=True).start()
            answers = self._server.makefile("rb")
            while first := answers.read(1):
                client.sendall(first + self._restamped(answers) if first == INTERLEAVED else first)

    def _pass_requests(self, client):
        with contextlib.suppress(OSError):
            while request := client.recv(4096):
                self._server.sendall(request)

    def _restamped(self, answers):
        channel, length = struct.unpack(">BH", answers.read(3))
        packet = bytearray(answers.read(length))
        if channel == 0:
            (ticks,) = struct.unpack_from(">I", packet, 4)
            if self._first_ticks is None:
                self._first_ticks = ticks
            true_s = (ticks - self._first_ticks) % 2**32 / TICKS_PER_S
            struct.pack_into(">I", packet, 4, (self._first_ticks + round(self._stamp(true_s) * TICKS_PER_S)) % 2**32)
        return struct.pack(">BH", channel, length) + packet
