"""The labels made so far, so that a run that was stopped goes on where it was."""

import contextlib
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pickline.datasets.labels import Label

FORMAT = 1


class LabelCheckpoint:
    """A file of JSON Lines beside the output, with a line for each photo that is done.

    A line's key is a digest of the photo and of all that decides its labels, so what has changed is labelled again.
    """

    def __init__(self, out: Path, settings: Any) -> None:
        self.path = out.with_name(f".{out.name}.labelling.jsonl")
        self._settings = json.dumps([FORMAT, settings]).encode()
        self._done: dict[str, list[Label]] = {}
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for line in lines:
            # The last line may have been cut short.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                self._done[record["key"]] = [_label_from(each) for each in record["labels"]]

    def key_of(self, photo: Path, given: Sequence[Label]) -> str:
        """`given` are the labels that the photo came with."""
        labels = json.dumps([_record_of(label) for label in given]).encode()
        return hashlib.sha256(self._settings + labels + photo.read_bytes()).hexdigest()

    def get(self, key: str) -> list[Label] | None:
        return self._done.get(key)

    def add(self, key: str, labels: list[Label]) -> None:
        self._done[key] = labels
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write("\n" + json.dumps({"key": key, "labels": [_record_of(label) for label in labels]}))

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


def _record_of(label: Label) -> dict[str, Any]:
    return {
        "material": label.material,
        "box": label.box,
        "polygons": [polygon.tolist() for polygon in label.polygons],
        "model_labelled": label.model_labelled,
        "score": label.score,
    }


def _label_from(record: dict[str, Any]) -> Label:
    polygons = tuple(np.array(polygon) for polygon in record["polygons"])
    return Label(record["material"], tuple(record["box"]), polygons, tuple(record["model_labelled"]), record["score"])
