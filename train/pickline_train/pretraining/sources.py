"""The openly licensed pictures that the shipped models learn from, and their credits."""

import functools
from dataclasses import dataclass
from pathlib import Path

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.datasets.split import hold_out
from pickline.datasets.synthetic.library import Library
from pickline.vision.card import TrainingData

CYPRUS_CREDIT = (
    "CC BY 4.0. Photos: Demetriou, Mavromatidis, Mwombeki, Papadopoulos, Petrou and Nicolaides, "
    "doi:10.17632/24d45pf8wm. Polygons: Roboflow Universe cd-waste-management/c-d-management v3. "
    "Changed: aspect restored, doubled polygons dropped, names made singular."
)
TRASHNET_CREDIT = "MIT. TrashNet, by Gary Thung and Mindy Yang. Changed: cut out along model-labelled outlines."
TEXTURES_CREDIT = "CC0. ambientCG, through fabien-michel/sweethome3d-textures-ambientcg."


@dataclass(frozen=True)
class Sources:
    """The pictures for pretraining. `data` holds cyprus-belt and textures, and `items` the cut-outs of TrashNet."""

    data: Path
    items: Path

    @property
    def belt_folder(self) -> Path:
        return self.data / "cyprus-belt"

    @functools.cached_property
    def belt_photos(self) -> tuple[Dataset, Dataset]:
        """Those to learn from, and those that are held out."""
        return hold_out(read_dataset(self.belt_folder, "train"))

    @functools.cached_property
    def library(self) -> Library:
        return Library.load(self.data / "textures", self.items, self.belt_photos[0])

    @property
    def credits(self) -> tuple[TrainingData, ...]:
        return (
            TrainingData(name="cyprus-belt", photos=len(self.belt_photos[0].photos), credit=CYPRUS_CREDIT),
            TrainingData(name="trashnet", photos=sum(map(len, self.library.prints.values())), credit=TRASHNET_CREDIT),
            TrainingData(name="textures", photos=sum(map(len, self.library.textures.values())), credit=TEXTURES_CREDIT),
        )
