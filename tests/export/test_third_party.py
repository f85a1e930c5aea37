import json

import numpy as np
import pytest
import torch

from pickline.errors import PicklineError
from pickline.vision.runner import Runner
from pickline_export.third_party import load_any


class Reddest(torch.nn.Module):
    def __init__(self, as_map):
        super().__init__()
        self.as_map = as_map

    def forward(self, rgb):
        logits = torch.cat([rgb[:, :1] * 0, rgb[:, :1]], 1)
        return logits.argmax(1) if self.as_map else logits


@pytest.mark.parametrize(("as_map", "free"), [(False, True), (True, False)])
def test_another_tools_segmenter_runs_with_its_notes(tmp_path, as_map, free):
    axes, file = {"rgb": {2: "h", 3: "w"}} if free else None, tmp_path / "other.onnx"
    given = (torch.zeros(1, 3, 200, 200),)
    torch.onnx.export(Reddest(as_map), given, file, input_names=["rgb"], dynamic_axes=axes, dynamo=False)
    with pytest.raises(PicklineError, match=r"other\.json, and it is missing"):
        load_any(file)
    (tmp_path / "other.json").write_text(json.dumps({"classes": ["belt", "brick"], "mean": [100] * 3, "std": [50] * 3}))
    photo = np.full((300, 150, 3), (200, 200, 20), np.uint8)
    photo[60:150, 30:90, 2] = 180
    found = Runner(load_any(file)).segment_photo(photo)
    assert np.mean(found == (photo[..., 2] > 100)) > 0.99
