"""Training on GPUs, as far as it can be tried without one: on two gloo ranks, and with torch's fake CUDA tensors."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from ultralytics.utils.dist import ddp_cleanup, generate_ddp_file

from pickline.errors import PicklineError
from pickline_train.checkpoints import load_state
from pickline_train.networks.architecture import CLASSIFIER, Architecture
from pickline_train.networks.build import build
from pickline_train.request import Compute
from pickline_train.training.feature_distillation import CELLS, CHANNELS, Student
from pickline_train.training.plan import Plan
from pickline_train.training.run import carry_out
from pickline_train.training.settings import devices_for, settings_for
from pickline_train.training.trainer import DetectionTrainer, Trainer

GLOO_WORKER = Path(__file__).parents[2] / "support/gloo_worker.py"
PLAN = Plan(data=Path("photos"), architecture=Architecture(), epochs=1, batch=6)


def test_two_ranks_train_every_epoch_in_step_and_print_nothing_but_progress(painted_photos, tmp_path, monkeypatch):
    outputs = []

    def on_two_ranks(trainer):
        """As Ultralytics does it: each process runs the script that it has generated."""
        script = generate_ddp_file(trainer)
        command = [sys.executable, GLOO_WORKER, script, tmp_path]
        shared = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        workers = [
            subprocess.Popen(command, env=shared | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE)
            for rank in "01"
        ]
        try:
            outputs.extend((worker.communicate(timeout=600)[0], worker.returncode) for worker in workers)
        finally:
            for worker in workers:
                worker.kill()
            ddp_cleanup(trainer, script)

    monkeypatch.setattr(Trainer, "train", on_two_ranks)
    small = {"epochs": 2, "scenes": 1, "batch": 4, "crop": 64, "photo_side": 128}
    plan = Plan(data=painted_photos, architecture=Architecture(width=0.25), **small)
    _, card = carry_out(plan, tmp_path / "run", Compute("cpu", 1))
    assert outputs == [(b"", 0), (b"", 0)]
    assert card.held_out.photos == 2
    assert load_state(tmp_path / "run")["epoch"] == 1
    first, second = (torch.load(tmp_path / f"rank-{rank}.pt") for rank in "01")
    assert torch.equal(first["parameters"], second["parameters"])
    assert first["loss"] != second["loss"], "each rank has its own scenes"


def test_a_worker_that_fails_gives_a_message(monkeypatch):
    def fail(trainer):
        raise subprocess.CalledProcessError(1, "torchrun")

    monkeypatch.setattr(DetectionTrainer, "train", fail)
    with pytest.raises(PicklineError, match="Run the same command to resume"):
        Trainer.__new__(Trainer).train()


@pytest.mark.parametrize(
    ("gpus", "asked", "chosen"),
    [(0, None, "cpu"), (2, None, "0,1"), (8, None, "0,1,2"), (4, "3, 1", "3,1"), (4, "cpu", "cpu")],
)
def test_every_gpu_is_used_that_the_batch_has_pictures_for(monkeypatch, tmp_path, gpus, asked, chosen):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    settings = settings_for(PLAN, tmp_path, devices_for(PLAN, asked))
    assert (settings["device"], settings["amp"]) == (chosen, False)


@pytest.mark.parametrize(("asked", "message"), [("4", "GPUs here: 0,1,2,3"), ("0,1,2,3", "Give --batch 8 or more")])
def test_gpus_that_are_missing_or_too_many_are_an_error(monkeypatch, asked, message):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    with pytest.raises(PicklineError, match=message):
        devices_for(PLAN, asked)


def test_a_resumed_run_draws_other_scenes_than_its_first_epochs(tmp_path):
    seeds = {settings_for(PLAN, tmp_path, [torch.device("cpu")], done)["seed"] for done in range(3)}
    assert len(seeds) == 3


def test_a_classifier_on_a_gpu_is_distilled_there():
    """Fake tensors hold no data, and refuse to mix devices as real ones do."""
    gpu = torch.device("cuda", 0)
    architecture = Architecture(**CLASSIFIER, backbone="mobilenetv4_conv_small.e2400_r224_in1k", side=64)
    with FakeTensorMode(), torch.no_grad():
        with gpu:
            network = build(architecture, 3)
        student = Student(network).train()
        batch = {
            "img": torch.zeros(2, 3, 64, 64, device=gpu),
            "cls": torch.zeros(2, dtype=torch.long, device=gpu),
            "tokens": torch.zeros(2, 1 + CELLS**2, CHANNELS, dtype=torch.half, device=gpu),
            "source": torch.zeros(2, 2, 3, device=gpu),
        }
        loss, parts = student(batch)
    assert (loss.device, len(parts)) == (gpu, 3)
