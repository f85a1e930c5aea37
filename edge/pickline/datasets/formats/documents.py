"""Reads JSON, YAML, XML and text files, within limits of size and nesting."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from pickline.errors import PicklineError

MOST_JSON_MB = 512
MOST_TEXT_MB = 32
"""For XML too."""
MOST_YAML_MB = 1
_MB = 1 << 20


def read_json(file: Path) -> dict[str, Any]:
    with _parsing(file, "JSON"):
        data = _bytes_of(file, MOST_JSON_MB)
        document = json.loads(data) if data.strip() else None
    if not document:
        raise PicklineError(f"{file}: it is empty. Export the labels again.")
    if not isinstance(document, dict):
        raise PicklineError(f"{file}: it is not in COCO's, LabelMe's or VIA's format. Export the labels as COCO.")
    return document


def read_yaml(file: Path) -> Any:
    """Every value is text, so that a class called `no` or `1` keeps its name."""
    with _parsing(file, "YAML"):
        return yaml.load(_bytes_of(file, MOST_YAML_MB), yaml.BaseLoader)


def read_xml(file: Path) -> ElementTree.Element:
    with _parsing(file, "XML"):
        return ElementTree.fromstring(_bytes_of(file, MOST_TEXT_MB).lstrip())


def read_text(file: Path) -> str:
    with _parsing(file, "text"):
        return _bytes_of(file, MOST_TEXT_MB).decode("utf-8-sig")


def words_in(file: Path, words: Collection[bytes]) -> set[bytes]:
    """Those of the words that the file holds, in UTF-8 or UTF-16. It is not parsed, and may be of any size."""
    found: set[bytes] = set()
    overlap = max(map(len, words))
    text = b""
    with file.open("rb") as stream:
        for _ in range(MOST_JSON_MB):
            chunk = stream.read(_MB)
            if not chunk:
                break
            text = text[-overlap:] + chunk.replace(b"\0", b"")
            found.update(word for word in words if word not in found and word in text)
    return found


def _bytes_of(file: Path, most_mb: int) -> bytes:
    size_mb = file.stat().st_size / _MB
    if size_mb > most_mb:
        raise PicklineError(
            f"{file}: it has {size_mb:,.1f} MB, and the limit for such a file is {most_mb} MB. Export it in parts."
        )
    return file.read_bytes()


@contextmanager
def _parsing(file: Path, language: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise PicklineError(f"{file}: it is nested hundreds of levels deep. Export the labels again.") from None
    except MemoryError:
        raise PicklineError(f"{file}: it does not fit in this computer's memory. Export it in parts.") from None
    except UnicodeError as error:
        raise PicklineError(f"{file}: not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, LookupError, yaml.YAMLError, ElementTree.ParseError) as error:
        raise PicklineError(f"{file}: not valid {language}: {' '.join(str(error).split())}.") from error
