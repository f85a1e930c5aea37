"""Engines on disk. One is executable code for one model, input, GPU and TensorRT, so each says which."""

import hashlib
import json
from pathlib import Path

from pickline.errors import PicklineError
from pickline.files import cache_folder, write_whole
from pickline.vision.model import Model


class CachedEngine:
    def __init__(self, model: Model, shape: tuple[int, ...], gpu: str, tensorrt: str) -> None:
        platform = {"format": 1, "gpu": gpu, "tensorrt": tensorrt}
        self._label = platform | {"model": _digest(model.onnx), "input": list(shape)}
        folder = cache_folder() / "engines"
        self.path = folder / f"{Path(model.name).stem}-{_digest(json.dumps(self._label).encode())[:16]}.engine"
        self.refusal = self.path.with_suffix(".refused")
        self.timings = folder / f"{_digest(json.dumps(platform).encode())[:16]}.timings"

    def write(self, plan: bytes) -> None:
        write_whole(self.path, json.dumps(self._label | {"plan": _digest(plan)}).encode() + b"\n" + plan)

    def read(self) -> bytes:
        head, _, plan = self.path.read_bytes().partition(b"\n")
        try:
            label = dict(json.loads(head))
        except (ValueError, TypeError):
            raise self.error("is no engine of pickline's, or is truncated") from None
        for key, value in self._label.items():
            if label.get(key) != value:
                raise self.error(f"was built for another {key}: {label.get(key)}, and here it is {value}")
        if label.get("plan") != _digest(plan):
            raise self.error("is truncated or damaged")
        return plan

    def error(self, fault: str) -> PicklineError:
        return PicklineError(f"{self.path} {fault}.\nDelete it, or run `pickline engines` to build it again.")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
