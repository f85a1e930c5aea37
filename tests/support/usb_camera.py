"""Run under fake_v4l2.c: for each line of JSON on standard input, reads the camera and prints what came of it."""

import json
import logging
import os
import sys
import time

from pickline.camera.scaling import resized
from pickline.config.camera import CameraConfig
from pickline.daemon.source import open_source
from pickline.errors import PicklineError


def read_camera(frames, **keys):
    """The pixels are looked at only after the camera has closed."""
    source = open_source(CameraConfig(source=os.environ["FAKE_V4L2"], **keys))
    kept = []
    deadline_s = time.monotonic() + 20
    while len(kept) < frames and time.monotonic() < deadline_s:
        kept += filter(None, [source.read(0.1)])
    source.close()
    return {
        "colours": [resized(frame.picture, (4, 4))[-1, -1].tolist() for frame in kept],
        "ages_s": [frame.decoded_s - frame.time_s for frame in kept],
        "stamped_by_host": source.clock is None,
    }


if __name__ == "__main__":
    warnings = []
    logging.getLogger("pickline.camera.live").addFilter(lambda record: warnings.append(record.getMessage()))
    for line in sys.stdin:
        try:
            result = read_camera(**json.loads(line))
        except PicklineError as error:
            result = {"error": str(error)}
        print(json.dumps(result | {"warnings": warnings}), flush=True)
        warnings.clear()
