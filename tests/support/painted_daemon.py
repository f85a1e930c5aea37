"""The `pickline` command, on an endless painted belt: python -m tests.support.painted_daemon SCENE run line.toml

The detector goes by colour. SIGUSR1 stalls it for two seconds. Files beside SCENE give other faults: .camera
names one of the source `painted`, and SIGUSR2 sets this process's wall clock off by the seconds in .clock.
"""

import json
import signal
import sys
import time
from pathlib import Path

import pickline.daemon.source
import pickline.reloading
from pickline.cli.main import main
from pickline.vision.input_size import window_size
from pickline.vision.line_models import Models
from tests.support.painted import ColourDetector, LivePainting, Scene


class StallingDetector(ColourDetector):
    stall_s = 0

    def run(self, image):
        seconds, self.stall_s = self.stall_s, 0
        time.sleep(seconds)
        return image


if __name__ == "__main__":
    path, detector, real = Path(sys.argv.pop(1)), StallingDetector(), pickline.daemon.source.open_source
    painting = LivePainting(Scene(**json.loads(path.read_text())), path.with_suffix(".camera").read_text)
    pickline.daemon.source.open_source = lambda camera: painting if camera.source.endswith("painted") else real(camera)
    pickline.reloading.load_models = lambda config: Models(
        detector, None, "colours", window_size(config.belt, detector.card)
    )
    signal.signal(signal.SIGUSR1, lambda *_: setattr(detector, "stall_s", 2))
    step_s, wall_ns = [0], time.time_ns
    signal.signal(signal.SIGUSR2, lambda *_: step_s.append(int(path.with_suffix(".clock").read_text())))
    time.time_ns = lambda: wall_ns() + step_s[-1] * 10**9
    time.time = lambda: time.time_ns() / 1e9
    main()
