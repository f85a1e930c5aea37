"""What three open consoles add to the time from frame to command.

    python -m benchmarks.console runs/peer/clip/valid.toml

The clip plays twice in real time, with the journal on. Three readers of the event stream come and go every five
seconds, in opposite turns in the two passes, so that each piece is timed once with them and once without.
They run on the same cores, and draw nothing, as a tablet would do that.
"""

import itertools
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

from pickline.bench.bench import with_stand_in
from pickline.bench.machine import spread_ms
from pickline.bench.stopwatch import Stopwatch
from pickline.camera.recording import Playback
from pickline.daemon.config_file import load_config
from pickline.daemon.daemon import Daemon
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from tests.support.peers import mosquitto

TURN_S = 5
READERS = """
import sys, threading, urllib.request
def read(closing):
    with urllib.request.urlopen(sys.argv[1]) as stream:
        while not closing.is_set():
            stream.read1()
closing = threading.Event()
for line in sys.stdin:
    closing.set()
    closing = threading.Event()
    for _ in range(int(line)):
        threading.Thread(target=read, args=(closing,), daemon=True).start()
"""


def one_pass(clip: Path, folder: Path, first_turn: int, times: dict[int, list[float]]) -> None:
    config = load_config(clip)
    watch = Stopwatch()
    with closing(mosquitto(folder)) as broker, closing(Playback(open_source(config.camera))) as source:
        config = with_stand_in(config, f"mqtt://127.0.0.1:{broker.port}").model_copy(update={"state_dir": str(folder)})
        with start(config, source, timer=watch.timer) as daemon:
            urllib.request.urlopen(f"{daemon.console.url}/api/line").close()
            command = [sys.executable, "-c", READERS, f"{daemon.console.url}/api/events"]
            with subprocess.Popen(command, 0, stdin=subprocess.PIPE) as readers, suppress(EOFError):
                for turn in itertools.count(first_turn):
                    consoles = 3 * (turn % 2)
                    readers.stdin.write(b"%d\n" % consoles)
                    # A piece's pick follows its look by under a second, so the first second's are the last turn's.
                    run_for(1, daemon, watch, [])
                    run_for(TURN_S - 1, daemon, watch, times[consoles])


def run_for(seconds: float, daemon: Daemon, watch: Stopwatch, frame_to_command: list[float]) -> None:
    watch.frame_to_command = frame_to_command
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        frame = daemon.next_frame()
        watch.begin(frame.decoded_s if frame else time.monotonic())
        daemon.step(frame)


if __name__ == "__main__":
    measured: dict[int, list[float]] = {0: [], 3: []}
    for first in (0, 1):
        with tempfile.TemporaryDirectory() as name:
            one_pass(Path(sys.argv[1]), Path(name), first, measured)
    for count, seconds in measured.items():
        print(f"{count} consoles open: {spread_ms(seconds)}")
