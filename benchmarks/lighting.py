"""Sorts the `valid` photos into thirds by the brightness of their bare belt, for `pickline compare --groups`.

python benchmarks/lighting.py $PICKLINE_DATA/cyprus-belt > lighting.csv
"""

import sys
from pathlib import Path

import numpy as np

from pickline.datasets.formats.read import read_dataset
from pickline.photos import read_photo

if __name__ == "__main__":
    photos = read_dataset(Path(sys.argv[1]), "valid").photos
    darkest_first = sorted(photos, key=lambda photo: np.median(read_photo(photo.path)[:, 240:752]))
    print("photo,lighting")
    for place, photo in enumerate(darkest_first):
        print(f"{photo.path.name},{('dim', 'middling', 'bright')[3 * place // len(photos)]}")
