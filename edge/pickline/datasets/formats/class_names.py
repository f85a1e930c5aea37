"""The names of the classes that YOLO labels and mask images give by number."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from pickline.datasets.formats.data_yaml import DataYaml
from pickline.datasets.formats.documents import read_text
from pickline.datasets.formats.spelling import tidy
from pickline.errors import PicklineError

_LISTS = ("classes.txt", "obj.names")
_HEADING = re.compile(r"((class|label|category|material)[ _]?)?(name)?(e?s)?|categories|.*:", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ClassNames:
    """The name of each class number, and the file that gives them."""

    by_number: dict[int, str] = field(default_factory=dict)
    file: Path | None = None

    @classmethod
    def near(cls, label_file: Path, data_yaml: DataYaml | None) -> "ClassNames | None":
        """From the dataset's own data.yaml, or else from the nearest folder above the label file that has any."""
        if data_yaml and data_yaml.names:
            return cls(data_yaml.names, data_yaml.file)
        for folder in label_file.parents[:4]:
            found = DataYaml.find(folder)
            if found and found.names:
                return cls(found.names, found.file)
            lists = sorted(file for file in folder.iterdir() if file.name.lower() in _LISTS)
            names = class_list(lists[0]) if lists else []
            if names:
                return cls(dict(enumerate(names)), lists[0])
        return None

    def of(self, number: float) -> str:
        if number not in self.by_number:
            raise ValueError(f"class {number:g} is not among the {len(self.by_number)} names")
        name = tidy(self.by_number[int(number)])
        if not name:
            raise PicklineError(f"{self.file}: class {number:g} has no name, and the labels use it. Give it one.")
        return name


def text_lines(file: Path) -> list[str]:
    """Without empty lines and comments."""
    lines = map(str.strip, read_text(file).splitlines())
    return [line for line in lines if line.strip(",;") and not line.startswith("#")]


def class_list(file: Path) -> list[str]:
    """A name on each line, which may stand behind its number."""
    names = [line.strip(',;"') for line in text_lines(file)]
    numbered = [re.fullmatch(r"(\d+)[\s:;,]+(.+)", name) for name in names]
    if [int(match[1]) if match else None for match in numbered] == list(range(len(names))):
        return [match[2] for match in numbered if match]
    if _HEADING.fullmatch(names[0]) or re.search("[;\t]", names[0]):
        raise PicklineError(
            f"{file} begins with `{names[0]}`, which looks like a title and would be class 0.\n"
            "Keep one name on a line and no title, or number the lines, as in `0 brick`."
        )
    return names
