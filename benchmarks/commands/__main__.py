"""Each command, start-up included, on a small input and on ten times the usual one; then the interfaces.

    python -m benchmarks.commands [start | videos | cameras | photos | examples | reports | console | links]...

All inputs are simulated. The line itself, the gate's tables and the survey have benchmarks of their own.
"""

import argparse
import compileall
import tempfile
from pathlib import Path

import pickline
import pickline_bridge
from benchmarks.commands import cameras, console, examples, links, photos, reports, start, videos

PARTS = {
    "start": start.measure,
    "videos": videos.measure,
    "cameras": cameras.measure,
    "photos": photos.measure,
    "examples": examples.measure,
    "reports": reports.measure,
    "console": console.measure,
    "links": links.measure,
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("parts", nargs="*", help="Default: all.")
chosen = parser.parse_args().parts or list(PARTS)
if not PARTS.keys() >= set(chosen):
    parser.error(f"the parts are {', '.join(PARTS)}")
# An installed package has its bytecode, and a checkout may lack it.
for package in (pickline, pickline_bridge):
    compileall.compile_dir(package.__path__[0], quiet=1)
for part in chosen:
    with tempfile.TemporaryDirectory() as scratch:
        PARTS[part](Path(scratch))
