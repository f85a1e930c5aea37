import numpy as np
import torch
from torch.nn import functional

from pickline.datasets.formats.read import read_dataset
from pickline_train.data import views


def test_the_teachers_map_turns_with_the_view(drawn_photos, monkeypatch):
    monkeypatch.setattr(views, "vary_light", lambda rng, image: image)
    torch.manual_seed(0)
    own = views.AugmentedViews(read_dataset(drawn_photos, "valid"), side=64, per_piece=1, zooms=True)
    batch = own.collate_fn([own[index] for index in range(8)])
    sources = torch.from_numpy(np.stack([own.picture(index)[..., ::-1] for index in range(8)])).permute(0, 3, 1, 2)
    grid = functional.affine_grid(batch["source"], [8, 3, 64, 64], align_corners=False)
    turned = functional.grid_sample(sources.float(), grid, padding_mode="border", align_corners=False)
    assert (turned - batch["img"]).abs().mean() < 1
