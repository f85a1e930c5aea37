"""Teaches the second plant's materials from its single-material pictures, without their labels.

python benchmarks/teach.py $PICKLINE_DATA runs/teach [--keep]
"""

import sys
import time
from pathlib import Path

from line import PICKLINE, result_of


def main(data: Path, out: Path, *keep: str) -> None:
    plant, home = data / "stacked-belt", data / "cyprus-belt"
    batches = ["wood", "--source", plant / "single-wood"]
    batches += [f"--also={name}={plant}/single-{name}" for name in ("brick", "concrete")]
    started_s = time.monotonic()
    print(result_of(*PICKLINE, "teach", *batches, *(["--keep", home] if keep else []), "--out", out, "--json"))
    print(f"{(time.monotonic() - started_s) / 60:.1f} minutes")
    for model in ("detector", out / "model.onnx"):
        for photos in (plant, home):
            result = result_of(*PICKLINE, "evaluate", photos, "--model", model, "--json")
            each = {name: figures["map50"] for name, figures in result["by_material"].items()}
            print(f"{model} on {photos.name}: mAP50 {result['map50']}, mAP50-95 {result['map50_95']}; {each}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
