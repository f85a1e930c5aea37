"""From a command's options to a plan."""

import math
from pathlib import Path
from typing import Any

from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline.vision.card import KINDS
from pickline_train.networks.architecture import CLASSIFIER, NETWORKS, Architecture
from pickline_train.training.plan import Plan
from pickline_train.training.start import longest_px
from pickline_train.weights import Weights, weights_file

REACH_PX = 960
PIXELS_IN_A_BATCH = 16 * 512 * 512


def plan_from(network: dict[str, Any], options: dict[str, Any]) -> Plan:
    """What is None was not given. With `init`, the network is that model's."""
    options, network = ({name: it for name, it in each.items() if it is not None} for each in (options, network))
    if "init" not in options:
        return planned(_new(**network), **options)
    options["init"] = weights_file(options["init"]).resolve()
    source = Weights.load(options["init"])
    # A class-agnostic model knows every scale, and telling materials apart takes a finer one than finding pieces.
    if source.card.task in ("detect", "segment") and not source.card.class_agnostic:
        options.setdefault("photo_side", source.card.photo_side)
    return planned(_grown_from(source, **network), **options)


def planned(architecture: Architecture, data: Path, **options: Any) -> Plan:
    """Masks are learnt at full resolution, in scenes that hold the longest pieces."""
    if architecture.task == "instances":
        zoom = options.setdefault("zoom", 1)
        longest = longest_px(read_dataset(data, "train"), zoom)
        if longest > REACH_PX and architecture.base == "yolov8n":
            raise PicklineError(
                f"{data} has labels of {longest} pixels, and FE-YOLO's boxes reach {REACH_PX}.\n"
                f"Train with --zoom {math.floor(100 * zoom * REACH_PX / longest) / 100:g} or less."
            )
        crop = options.setdefault("crop", min(max(32 * math.ceil(1.25 * longest / 32), 256), 1280))
        options.setdefault("batch", min(max(PIXELS_IN_A_BATCH // crop**2, 2), 16))
    return Plan(architecture=architecture, data=data, **options)


def _new(task: str, name: str | None = None, **options: Any) -> Architecture:
    names = [name for name, each in NETWORKS.items() if each.get("task", "detect") == task]
    name = name or names[0]
    if task == "classify":
        return Architecture(**NETWORKS[name] if name in names else CLASSIFIER | {"backbone": name}, **options)
    if name not in names:
        raise PicklineError(f"--network is {name}. Choose from {', '.join(names)}.")
    if options and "base" in NETWORKS[name]:
        raise PicklineError(f"--{next(iter(options))} cannot change {name}. Leave it out.")
    return Architecture.named(name, **{"activation": "relu"} | options)


def _grown_from(source: Weights, task: str, **options: Any) -> Architecture:
    own = source.network.architecture
    grows = own.task == "detect" and own.base == "yolov8n" and task != "classify"
    if (own.task != task and not grows) or own.base == "mask-rcnn":
        raise PicklineError(f"The training of {KINDS[task]} cannot start from {source.card.network}. Give another.")
    if differing := [name for name, value in options.items() if value != getattr(own, name, None)]:
        option = differing[0].replace("name", "network")
        raise PicklineError(f"--{option} cannot change a trained {source.card.network}. Leave it out.")
    return own.model_copy(update={"task": task})
