"""Groups of photos, such as by truck type or lighting, from a column of the user's table."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from pickline.datasets.labels import Photo
from pickline.errors import PicklineError
from pickline.table_headers import Dialect, TableSchema, plain
from pickline.tables import folded, read_table

_PHOTO = "photo", "image", "file", "file_name", "filename"


def read_groups(file: Path, column: str, photos: Sequence[Photo]) -> dict[str, list[int]]:
    """Each group's photos, by their places. A photo is named with or without its folder and its suffix."""
    schema = TableSchema(
        lambda heading: "group" if heading == plain(column) else "photo" if heading in _PHOTO else None,
        lambda names: None if len(names) == 2 else f"the columns photo and {column}",
    )
    given: dict[str, set[str]] = {}
    for chunk in read_table(file, schema, Dialect()):
        for name, group in zip(chunk.columns["photo"], chunk.columns["group"], strict=True):
            given.setdefault(PureWindowsPath(folded(name)).name, set()).add(folded(group))
    groups: dict[str, list[int]] = {}
    for place, photo in enumerate(photos):
        own = (given.get(folded(photo.path.name)) or given.get(folded(photo.path.stem), set())) - {""}
        if len(own) != 1:
            raise PicklineError(f"{file} gives {len(own)} values of {column} for {photo.path.name}. Give it one.")
        groups.setdefault(own.pop(), []).append(place)
    if len(groups) < 2:
        raise PicklineError(f"{file}: every photo has the same {column}. Robustness needs two groups or more.")
    return groups
