"""The real AVR binary in simavr, on a pty."""

import os
import subprocess
import tty
from pathlib import Path

FIRMWARE = Path(__file__).parents[2] / "firmware_bridge/firmware"
MM_PER_COUNT = 0.5


def build(folder):
    subprocess.run(["make", "-s", "-j2", "-C", FIRMWARE, f"BUILD={folder}"], check=True, stdout=subprocess.DEVNULL)
    source = Path(__file__).parents[1] / "firmware/board.c"
    subprocess.run(["cc", "-O2", "-std=gnu2x", source, "-o", folder / "board", "-lsimavr", "-lm"], check=True)
    return folder


class Port:
    """A pty with a fixed name, as udev gives a device one, and the controller's side of it."""

    def __init__(self, path):
        self.path = path
        self.plug_in()

    def plug_in(self):
        self.controller, self._port = os.openpty()
        tty.setraw(self._port)
        self.path.symlink_to(os.ttyname(self._port))

    def close(self):
        self.path.unlink()
        os.close(self.controller)
        os.close(self._port)


class Board:
    def __init__(self, built, folder, drive, origin_s, mm_per_count=MM_PER_COUNT):
        self._built, self._log, self._boots = built, folder / "outputs.txt", 0
        self._belt = [origin_s, mm_per_count, *(number for point in drive.points for number in point)]
        self.port = Port(folder / "ttyUSB0")
        self.power_on()

    def power_on(self, deaf_s=0.0):
        self._boots += 1
        arguments = [self._built / "ejectors.elf", self.port.controller, self._boots, deaf_s, *self._belt]
        with self._log.open("a") as log:
            command = [self._built / "board", *map(str, arguments)]
            self.process = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=log, pass_fds=[self.port.controller]
            )

    def power_off(self):
        self.process.kill()
        self.process.communicate()

    def stop_input(self, active):
        self.process.stdin.write(b"s" if active else b"g")

    def changes(self):
        """(time_s, lane, level) of each change of an output."""
        rows = (line.split() for line in self._log.read_text().splitlines())
        return [(float(row[0]), int(row[1]), int(row[2])) for row in rows if len(row) == 3 and row[2] in "01"]

    def close(self):
        self.power_off()
        self.port.close()
