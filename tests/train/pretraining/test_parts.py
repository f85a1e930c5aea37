import numpy as np
import pytest
import torch

from pickline_train.pretraining.loop import Run, fit
from pickline_train.pretraining.scene_batches import SIDE, pieces_and_seams, turned


def test_a_seam_lies_between_pieces_and_not_against_the_belt():
    owners = np.zeros((9, 20), np.int16)
    owners[2:7, 2:10], owners[2:7, 10:18] = 1, 2
    assert pieces_and_seams(owners)[4].tolist() == [0, 0, *[1] * 6, *[2] * 4, *[1] * 6, 0, 0]


def test_boxes_and_classes_turn_with_their_scene():
    pixels = torch.zeros(1, SIDE, SIDE, 3, dtype=torch.uint8)
    pixels[0, 10:30, 50:120] = 1
    varied = turned({"pixels": pixels, "classes": pixels[..., 0], "boxes": torch.tensor([[0.0, 50, 10, 120, 30]])})
    _, x0, y0, x1, y1 = varied["boxes"][0].int().tolist()
    assert varied["pixels"][0, y0:y1, x0:x1, 0].sum() == (x1 - x0) * (y1 - y0) == 20 * 70
    assert torch.equal(varied["classes"], varied["pixels"][..., 0])


def test_the_loop_learns_and_takes_no_step_twice(tmp_path):
    steps = []

    def fitted():
        model = torch.nn.Linear(1, 1, bias=False)

        def loss():
            steps.append(1)
            return (model.weight.sum() - 3) ** 2

        fit(model, torch.optim.SGD(model.parameters(), 0.2), loss, Run(tmp_path, steps=60))
        return model.weight.item()

    assert fitted() == pytest.approx(3, abs=0.01)
    assert fitted() == pytest.approx(3, abs=0.01)
    assert len(steps) == 60
