"""A PLC that answers one Modbus request in each scan, as a program that calls a server block does."""

import contextlib
import socket
import struct
import threading
import time

from pickline_bridge.plc import REGISTERS, PlcProgram
from pickline_bridge.registers import to_bytes, to_words

READ_COILS = 1
READ_INPUTS = 2
READ = 3
WRITE = 16
WRITE_AND_READ = 23


class ScanningPlc(PlcProgram):
    """`function_23` is True, or "refuse" or "hang up". `scans_before(request)` gives the scans before each answer."""

    def __init__(self, function_23=True, scan_s=0.01, scans_before=lambda request: 1, **keys):
        super().__init__(**keys)
        self._function_23 = function_23
        self._scan_s = scan_s
        self._scans_before = scans_before
        self._words = [0] * REGISTERS
        self.bits = {READ_COILS: set(), READ_INPUTS: set()}
        self.requests = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._connection = None
        self.url = f"modbus://127.0.0.1:{self._listener.getsockname()[1]}"
        self.scan(self._words)
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        for each in filter(None, (self._listener, self._connection)):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                self._connection = self._listener.accept()[0]
                with self._connection:
                    self._converse(self._connection)

    def _converse(self, connection):
        while request := connection.recv(512):
            self.requests += 1
            time.sleep(self._scan_s - time.monotonic() % self._scan_s)
            for _ in range(self._scans_before(self.requests)):
                self.scan(self._words)
            if request[7] == WRITE_AND_READ and self._function_23 == "hang up":
                return
            answer = request[6:7] + self._answer(request[7], request[8:])
            connection.sendall(request[:4] + struct.pack(">H", len(answer)) + answer)

    def _answer(self, function, body):
        first, count = struct.unpack_from(">HH", body)
        if function in self.bits:
            return bytes([function, 1, first in self.bits[function]])
        if function == WRITE:
            self._words[first : first + count] = to_words(body[5:])
            return bytes([function]) + body[:4]
        if function == WRITE_AND_READ and self._function_23 is True:
            at, length = struct.unpack_from(">HH", body, 4)
            self._words[at : at + length] = to_words(body[9:])
        elif function != READ:
            return bytes([function | 0x80, 1])
        return bytes([function, 2 * count]) + to_bytes(self._words[first : first + count])
