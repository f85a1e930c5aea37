"""Embeddings by which similar photos are found. The curation thresholds hold for this network alone."""

from collections.abc import Iterable
from itertools import islice

import cv2
import numpy as np
import torch

from pickline.arrays import Floats, Image
from pickline_train.networks.pretrained import DEVIATION, MEAN, pretrained

NETWORK = "mobilenetv3_large_100.ra_in1k"
SIDE = 224
BATCH = 4


@torch.inference_mode()
def embed(images: Iterable[Image], name: str = NETWORK) -> Floats:
    """A row of length 1 for each picture: the last feature map's mean, which a shift of the belt hardly changes."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = pretrained(name).to(device, memory_format=torch.channels_last)
    rows = []
    squares = (cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., ::-1] for image in images)
    while batch := list(islice(squares, BATCH)):
        pixels = torch.from_numpy(np.stack(batch)).to(device).permute(0, 3, 1, 2)
        features = network.forward_features((pixels / 255 - MEAN) / DEVIATION).mean((2, 3))
        rows.append(torch.nn.functional.normalize(features).cpu().numpy())
    return np.vstack(rows)
