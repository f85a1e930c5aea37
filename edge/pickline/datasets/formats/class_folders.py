"""Tells a folder for each class from folders that only file photos away."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pickline.datasets.formats.spelling import key, tidy
from pickline.errors import PicklineError

UNLABELLED = "unlabelled"
_NO_CLASS = (UNLABELLED, "unlabeled", "unsorted")
_FILING = re.compile(
    r"((jpeg)?image|img|photo|pic|picture|frame|mask|label|raw|original|thumbnail|data|extra|other|new|old|folder|copy"
    r"|dcim|media|cam|camera|video|clip|batch|run|session|flight|site|line|part|set|shift|week|day|night|morning|evening"
    r"|left|right|(mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may|june|july|august"
    r"|september|october|november|december)s?|[a-z]"
)


def classes_of(folders: Mapping[Path, tuple[str, ...]], listed: Collection[str], root: Path) -> dict[Path, str]:
    """Each photo's class, from the folders on the way to it, less its split's. Empty if those name no classes.

    `listed` are the names in a classes.txt, which settle any doubt.
    """
    ways = {way for way in folders.values() if not set_aside(way)}
    names = set(map(key, listed))
    deepest = max(map(len, ways), default=0)
    levels = [{key(way[depth]) for way in ways if len(way) > depth} for depth in range(deepest)]
    depths = [depth for depth, level in enumerate(levels) if level & names][:1]
    if depths:
        ways = {way for way in ways if len(way) > depths[0] and key(way[depths[0]]) in names}
    else:
        depths = [depth for depth, level in enumerate(levels) if len(level) > 1 and not _is_filing(level)]
    if not depths:
        return {}
    if len(depths) > 1:
        _refuse_crossed(ways, depths[0], depths[1], root)
    return {photo: tidy(way[depths[0]]) for photo, way in folders.items() if way in ways and len(way) > depths[0]}


def set_aside(folders: Iterable[str]) -> bool:
    """Whether one of the folders on the way to a photo says that it is not labelled."""
    return any(key(name) in _NO_CLASS for name in folders)


def _is_filing(names: set[str]) -> bool:
    """Dates, one word with several numbers, or words such as `images` and `camera`."""
    words = {tuple(re.findall(r"[^\W\d_]+", name)) for name in names}
    if len(words) == 1:
        return words.isdisjoint({("class",), ("category",), ("material",)})
    return all(_FILING.fullmatch(word) for each in words for word in each)


def _refuse_crossed(ways: set[tuple[str, ...]], outer: int, inner: int, root: Path) -> None:
    """Of plastic/clean and glass/clean, or north/brick and south/brick, either folder may be the class."""
    pairs = sorted({(key(way[outer]), key(way[inner])) for way in ways if len(way) > inner})
    seen: dict[str, str] = {}
    for above, below in pairs:
        if seen.setdefault(below, above) != above and not _FILING.fullmatch(below):
            raise PicklineError(
                f"{root} has {seen[below]}/{below} and {above}/{below}, so either {above} or {below} may be a class.\n"
                "List the classes in a classes.txt there, one a line."
            )
