"""Changes keys in a TOML text without touching the rest, or says how a person can."""

from collections.abc import Mapping
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

Way = tuple[str | int, ...]
"""To a table or a key, such as ("picker", 0, "frame")."""
MAY_HOLD_SECRETS = {"source", "url", "gate"}


def edited(text: str, changes: Mapping[Way, Any], wanted: Mapping[str, Any]) -> str | None:
    """The text with the changes. None unless it then reads as `wanted`, as can happen with dotted keys."""
    try:
        document = tomlkit.parse(text)
        for (*way, key), value in changes.items():
            table: Any = document
            for step in way:
                if isinstance(step, str) and step not in table:
                    table[step] = tomlkit.table()
                table = table[step]
            if value is None:
                table.pop(key, None)
            else:
                table[key] = _item(value) if _is_flat(value) else value
        result = document.as_string()
        return result if tomli.loads(result) == wanted else None
    except (TOMLKitError, ValueError):
        return None


def lines_to_paste(wanted: Mapping[str, Any], changes: Mapping[Way, Any]) -> str:
    """Valid TOML for each table that has changed, under a comment that says where it goes."""
    by_table: dict[Way, dict[str, Any]] = {}
    for (*way, key), value in changes.items():
        by_table.setdefault(tuple(way), {})[str(key)] = value
    return "\n\n".join(_table_to_paste(wanted, way, changed) for way, changed in by_table.items())


def _table_to_paste(wanted: Mapping[str, Any], way: Way, changed: Mapping[str, Any]) -> str:
    table: Any = wanted
    for step in way:
        table = table[step]
    name = ".".join(tomlkit.key(step).as_string() for step in way if isinstance(step, str))
    in_array = isinstance(way[-1], int)
    heading = f"[[{name}]]" if in_array else f"[{name}]"
    if not (in_array or table.keys() & MAY_HOLD_SECRETS):
        return "\n".join(
            [f"# In place of the whole {heading} section, or at the end if there is none:", heading, *_lines(table)]
        )
    section = f"{heading} section of {table['name']}" if in_array else f"{heading} section"
    lines = [f"# In the {section}, delete {key}." for key, value in changed.items() if value is None]
    kept = {key: value for key, value in changed.items() if value is not None}
    if kept:
        lines += [f"# In the {section}, set these keys. Keep its other lines, and its heading:", heading, *_lines(kept)]
    return "\n".join(lines)


def _lines(table: Mapping[str, Any]) -> list[str]:
    return [f"{tomlkit.key(key).as_string()} = {_item(value).as_string()}" for key, value in table.items()]


def _is_flat(value: Any) -> bool:
    """Whether it is a table that fits on a line, as a recipe's rule does."""
    return isinstance(value, dict) and not any(isinstance(each, dict | list | tuple) for each in value.values())


def _item(value: Any) -> Any:
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update(value)
    return table
