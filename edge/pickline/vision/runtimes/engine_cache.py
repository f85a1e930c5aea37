"""Engines on disk. One is executable code for one model, range of inputs, GPU and TensorRT, so each says which."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from pickline.errors import PicklineError
from pickline.files import cache_folder, write_whole
from pickline.vision.model import Model
from pickline.vision.runtimes.profile import Profile


class CachedEngine:
    """The place of one engine in the cache, whether or not it has been built."""

    def __init__(self, model: Model, profile: Profile, gpu: str, tensorrt: str) -> None:
        self.profile = profile
        platform = {"format": 1, "gpu": gpu, "tensorrt": tensorrt}
        any_input = platform | {"model": _digest(model.onnx)}
        shapes = list(profile.most) if profile.least == profile.most else [list(profile.least), list(profile.most)]
        self._label = any_input | {"input": shapes}
        folder = cache_folder() / "engines"
        stem = Path(model.name).stem
        self.path = folder / f"{stem}-{_name_of(self._label)}.engine"
        self.refusal = folder / f"{stem}-{_name_of(any_input)}.refused"
        """Says why an engine of this model was refused. It holds for every input shape."""
        self.timings = folder / f"{_name_of(platform)}.timings"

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


def _name_of(label: Mapping[str, object]) -> str:
    return _digest(json.dumps(label).encode())[:16]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
