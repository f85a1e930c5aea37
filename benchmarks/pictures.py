"""What a picture of every piece costs a line, in CPU and in disk.

    python -m benchmarks.pictures runs/peer/clip/valid.toml

The clip runs at full speed with a console that no one opens.
"""

import statistics
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from pickline.console.review import Review
from pickline.daemon.config_file import load_config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.journal import pictures


def measure(clip: Path, folder: str) -> None:
    config = load_config(clip).model_copy(update={"state_dir": folder})
    handing_over_s = []
    with closing(open_source(config.camera)) as source, start(config, source, console=True) as daemon:
        add = daemon.line.reviewer

        def timed(*arguments: Any) -> None:
            started_s = time.thread_time()
            add(*arguments)
            handing_over_s.append(time.thread_time() - started_s)

        daemon.line.reviewer = timed
        started_s = time.process_time()
        pieces = daemon.run()["pieces"]
        time.sleep(2.5)  # until the last pictures are written
        (thread,) = [each for each in threading.enumerate() if each.name == "pictures"]
        pictures_s = time.clock_gettime(time.pthread_getcpuclockid(thread.ident))
        whole_s = time.process_time() - started_s
    with Review(folder).opened() as records:
        doubts, _ = records.counts()
    print(f"{pieces} pieces, of which {doubts} are kept for teaching too")
    print(f"on the main loop: a median of {1e6 * statistics.median(handing_over_s):.0f} µs a piece")
    print(f"on their own thread: {1000 * pictures_s / pieces:.2f} ms a piece, {pictures_s / whole_s:.1%} of all CPU")
    print(f"on the disk: {Path(folder, pictures.FILE).stat().st_size / pieces / 1000:.1f} kB a piece")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure(Path(sys.argv[1]), name)
