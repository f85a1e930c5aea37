"""Ultralytics' data.yaml, which names a dataset's classes and the places of its splits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pickline.datasets.formats.documents import read_yaml, words_in
from pickline.datasets.formats.spelling import SPLITS, key
from pickline.errors import PicklineError

YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True, slots=True)
class DataYaml:
    """The contents of a data.yaml."""

    file: Path
    values: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "DataYaml":
        document = read_yaml(file)
        return cls(file, {key(name): value for name, value in document.items()} if isinstance(document, dict) else {})

    @classmethod
    def find(cls, folder: Path) -> "DataYaml | None":
        """The first YAML file in the folder that has `names`."""
        for file in sorted(folder.iterdir()):
            if _may_have_names(file):
                found = cls.read(file)
                if "names" in found.values:
                    return found
        return None

    @property
    def names(self) -> dict[int, str]:
        names = self.values.get("names") or {}
        if isinstance(names, list):
            names = {str(number): name for number, name in enumerate(names)}
        if isinstance(names, str) or not all(n.isdecimal() and isinstance(name, str) for n, name in names.items()):
            raise PicklineError(f"{self.file}: `names` is no list of names. Give a list, as in [brick, concrete].")
        return {int(number): name for number, name in names.items()}

    @property
    def base(self) -> str:
        """The folder from which the places count."""
        return next(iter(self._paths("path")), "")

    def places_of(self, split: str) -> list[str]:
        """The folders and lists of photos that make up a split."""
        return next(filter(None, map(self._paths, SPLITS[split])), [])

    def _paths(self, name: str) -> list[str]:
        value = self.values.get(name) or []
        paths = value if isinstance(value, list) else [value]
        if not all(isinstance(path, str) for path in paths):
            raise PicklineError(f"{self.file}: `{name}` is no path. Give a folder, or a list of folders.")
        return [path.replace("\\", "/") for path in paths]


def _may_have_names(file: Path) -> bool:
    """Another program's YAML file beside the dataset must not stop it, however large or faulty it is."""
    if file.suffix.lower() not in YAML_SUFFIXES or file.name.startswith(".") or not file.is_file():
        return False
    return key(file.stem) == "data" or bool(words_in(file, [b"names", b"Names", b"NAMES"]))
