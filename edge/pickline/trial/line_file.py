"""The config that a trial writes."""

import hashlib
import itertools
import os
import re
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from pickline.errors import PicklineError
from pickline.files import write_whole

HEADER = "# Written by `pickline try`, which leaves this file alone once you have changed it. Checksum: {}\n"
PRIVATE = 0o600
Tables = dict[str, dict[str, Any]]


def line_name(source: str) -> str:
    """A name that a config accepts, after the recording's."""
    if "://" in source:
        return "camera"
    name = re.sub(r"[^\w-]+", "-", Path(source).resolve().stem).strip("-")
    return name[:50] or "line"


def line_text(name: str, tables: Tables, remarks: dict[str, str]) -> str:
    """`remarks` go beside the keys that they name."""
    document = tomlkit.document()
    document["name"] = name
    for title, keys in tables.items():
        table = tomlkit.table()
        for key, value in keys.items():
            table[key] = _inline(value) if isinstance(value, dict) else value
            if key in remarks:
                table[key].comment(remarks[key])
        document[title] = table
    return tomlkit.dumps(document)


def _inline(keys: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(keys)
    return table


def save_line(folder: Path, text: str, secret: bool) -> Path:
    """As line.toml, or as line-2.toml and so on if the user has changed that. Only its owner may read a `secret`."""
    try:
        body = text.encode()
    except UnicodeError as error:
        raise PicklineError("A file's name is not UTF-8, so a config cannot hold it. Rename the file.") from error
    names = itertools.chain(["line.toml"], (f"line-{number}.toml" for number in itertools.count(2)))
    path = next(folder / name for name in names if not os.path.lexists(folder / name) or _unchanged(folder / name))
    if secret:
        path.touch(PRIVATE)
        path.chmod(PRIVATE)
    write_whole(path, _signed(body))
    return path


def _signed(body: bytes) -> bytes:
    return HEADER.format(hashlib.sha256(body).hexdigest()[:8]).encode() + body


def _unchanged(path: Path) -> bool:
    if not path.is_file():
        return False
    content = path.read_bytes()
    return content == _signed(content.partition(b"\n")[2])
