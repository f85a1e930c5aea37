"""The files that the gate's commands write for each other."""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from pickline.errors import PicklineError

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


def read_stored(path: Path, kind: type[M], build: Callable[[M], T], command: str) -> T:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > kind.model_fields["format"].default:
            raise PicklineError(f"{path} is in format {fields['format']}, from a newer pickline. Upgrade pickline.")
        return build(kind.model_validate(fields))
    except (ValueError, LookupError, TypeError, zlib.error) as error:
        raise PicklineError(f"{path} is damaged, or not from `pickline {command}`. Make it with that.") from error
