"""One rank of a run on several GPUs, but on the CPU and through gloo.

    python gloo_worker.py SCRIPT FOLDER

SCRIPT is the one that Ultralytics generates for its workers. All of it runs as it is, but for the choice of a GPU.
"""

import os
import runpy
import sys

import torch

from pickline_train.training.trainer import Trainer

script, folder = sys.argv[1:]
rank = int(os.environ["RANK"])


class OnTheCpu(torch.nn.parallel.DistributedDataParallel):
    def __init__(self, module, device_ids, **options):
        super().__init__(module, **options)


def setup_train(trainer, usual=Trainer._setup_train):
    torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=2)
    trainer.world_size = 2
    usual(trainer)


torch.nn.parallel.DistributedDataParallel = OnTheCpu
Trainer._setup_train = setup_train
trained = runpy.run_path(script, run_name="__main__")["trainer"]
parameters = torch.cat([each.detach().flatten() for each in trained.model.parameters()])
torch.save({"parameters": parameters, "loss": trained.loss.item()}, f"{folder}/rank-{rank}.pt")
torch.distributed.destroy_process_group()
