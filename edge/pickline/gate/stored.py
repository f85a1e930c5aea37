"""The JSON files that the gate's commands write for each other."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from pickline.errors import PicklineError

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
MOST_MB = 10
"""Densities over the widest range take under 7 MB, even if their table does not compress at all."""


def read_stored(path: Path, kind: type[M], build: Callable[[M], T], command: str) -> T:
    """`build` makes the result from the file's fields. `command` is the one that writes such a file."""
    with path.open("rb") as file:
        data = file.read(MOST_MB * 10**6 + 1)
    if len(data) > MOST_MB * 10**6:
        raise PicklineError(
            f"{path} is over {MOST_MB} MB, so it is another kind of file. Make one with `pickline {command}`."
        )
    try:
        fields = json.loads(data)
        if fields["format"] > kind.model_fields["format"].default:
            raise PicklineError(f"{path} is in format {fields['format']}, from a newer pickline. Upgrade pickline.")
        return build(kind.model_validate(fields))
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, zlib.error) as error:
        raise PicklineError(
            f"{path} is damaged, or is another kind of file. Make one with `pickline {command}`."
        ) from error
