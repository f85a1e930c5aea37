"""What `pickline predict` makes of the labelled photos of plants that no shipped model has learnt from."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pickline.datasets.formats.read import read_dataset
from pickline.geometry import best_pairs, ious
from pickline.photos import read_photo
from pickline.vision.findings import findings_in
from pickline.vision.model import Model
from pickline.vision.runner import Runner

MINERALS = {"brick", "concrete", "tile"}


@dataclass(frozen=True)
class PlantResult:
    """What became of one plant's labels.

    `names` counts the labels by their material and the name that they got, which is None if they were missed.
    """

    names: Counter
    findings: int

    def share(self, materials, named):
        """Of the labels of these materials, or of all for None, those for which `named(material, name)` holds."""
        counts = {pair: count for pair, count in self.names.items() if materials is None or pair[0] in materials}
        return sum(count for pair, count in counts.items() if named(*pair)) / sum(counts.values())

    @property
    def found(self):
        return self.share(None, lambda _, name: name is not None)

    @property
    def findings_a_label(self):
        return self.findings / self.names.total()

    def called_mineral(self, materials=None):
        return self.share(materials, lambda _, name: name in MINERALS)

    def right(self, materials):
        return self.share(materials, lambda material, name: name == material)

    def wrong(self, materials):
        return self.share(materials, lambda material, name: name not in (material, "unknown", None))


def predicted(folder, split="valid"):
    """Findings and labels are paired at an IoU of 0.5. Rigid and soft plastic are both plastic."""
    model = Runner(Model.load("detector"))
    names = Counter()
    findings = 0
    for photo in read_dataset(folder, split).photos:
        found = list(findings_in(read_photo(photo.path), model, None))
        boxes = np.array([each["box"] for each in found]).reshape(-1, 4)
        pairs = best_pairs(ious(boxes, np.array([label.box for label in photo.labels]).reshape(-1, 4)), 0.5)
        for number, label in enumerate(photo.labels):
            material = "plastic" if "plastic" in label.material else label.material
            names[material, found[pairs[number]]["material"] if number in pairs else None] += 1
        findings += len(found)
    return PlantResult(names, findings)
