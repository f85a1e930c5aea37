"""The inert share of the visible area, by `pickline gate inspect`, against the labels of `stacked-belt/valid`.

python benchmarks/inert.py $PICKLINE_DATA/stacked-belt loads.onnx
"""

import sys
from pathlib import Path

import numpy as np

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.masks import classes_of
from pickline.gate.photo import USUAL, Inspector
from pickline.photos import read_photo

if __name__ == "__main__":
    valid, inspector = read_dataset(Path(sys.argv[1]), "valid"), Inspector.of(sys.argv[2], None)
    inert, shares = np.array([USUAL.kind_of(name) == "inert" for name in valid.materials]), []
    for photo in valid.photos:
        areas = np.bincount(classes_of(photo, valid.materials).ravel(), minlength=len(inert) + 1)[1:]
        shares.append((areas[inert].sum() / areas.sum(), inspector.inspect(read_photo(photo.path)).inert[0]))
    true, found = 100 * np.transpose(shares)
    errors = abs(found - true)
    print(f"mean error {errors.mean():.1f} points, worst {errors.max():.1f}, bias {np.mean(found - true):+.1f}")
    print(f"always giving the mean would be off by {abs(true - true.mean()).mean():.1f}")
