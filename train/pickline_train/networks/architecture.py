"""Which network to build."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from pickline.errors import PicklineError
from pickline.vision.card import Task

Zoo = Literal["fcn", "pspnet", "deeplabv3", "deeplabv3+", "upernet", "psanet", "fastfcn", "vit", "beit", "dinov2"]
ZOO = get_args(Zoo)
LARGE = (*ZOO, "mask-rcnn")
TRANSFORMERS = {
    "vit": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "beit": "beit_base_patch16_224.in22k_ft_in22k_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
}


class Architecture(BaseModel):
    """The defaults are FE-YOLO as published."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    task: Task = "detect"
    base: Literal["yolov8n", "yolo11n", "yolo26n", "lr-aspp", "mask-rcnn", "timm"] | Zoo = "yolov8n"
    faster: Literal["none", "backbone", "neck", "all"] = "backbone"
    """Where Faster_C2f takes the place of C2f."""
    attention: Literal["none", "eca", "sa", "gam", "rescbam"] = "eca"
    """After each C2f of the neck."""
    width: float = Field(1.0, ge=0.25, le=4)
    """Channels, as a share of the base's."""
    activation: Literal["relu", "silu"] = "silu"
    pruned: bool = False
    """The layers are then unfolded, and their widths are those of the weights."""
    backbone: str | None = None
    side: int = Field(224, ge=32, le=1024)
    """A classifier's backbone by its name in timm, and its square input."""

    @classmethod
    def named(cls, name: str, **options: Any) -> "Architecture":
        """Width and activation apply to YOLOv8n and its variants. The other networks stay as their makers have them."""
        if name not in NETWORKS:
            raise PicklineError(f"There is no network or file {name}. The networks are {', '.join(NETWORKS)}.")
        return cls(**NETWORKS[name], **({} if "base" in NETWORKS[name] else options))

    def __str__(self) -> str:
        names = (name for name, options in NETWORKS.items() if _kind(Architecture(**options)) == _kind(self))
        name = next(names, self.backbone or f"{self.faster}-{self.attention}")
        size = f", width {self.width:g}, {self.activation}" if self.base == "yolov8n" else ""
        return f"{'pruned ' * self.pruned}{name}{size}"


_STOCK = {"faster": "none", "attention": "none"}
CLASSIFIER = _STOCK | {"task": "classify", "base": "timm"}
NETWORKS: dict[str, dict[str, Any]] = {
    "fe-yolo": {},
    "f-yolo": {"attention": "none"},
    "e-yolo": {"faster": "none"},
    "yolov8n": _STOCK,
    "faster-neck": _STOCK | {"faster": "neck"},
    "faster-all": _STOCK | {"faster": "all"},
    "sa-yolo": _STOCK | {"attention": "sa"},
    "gam-yolo": _STOCK | {"attention": "gam"},
    "rescbam-yolo": _STOCK | {"attention": "rescbam"},
    "yolo11n": _STOCK | {"base": "yolo11n"},
    "yolo26n": _STOCK | {"base": "yolo26n"},
    "light-segmenter": {"task": "segment"},
    "yolo26n-sem": _STOCK | {"task": "segment", "base": "yolo26n"},
    "lr-aspp": _STOCK | {"task": "segment", "base": "lr-aspp"},
    **{name: _STOCK | {"task": "segment", "base": name} for name in ZOO},
    "fe-yolo-masks": {"task": "instances"},
    "mask-rcnn": _STOCK | {"task": "instances", "base": "mask-rcnn"},
    **{f"rwnet-{depth}": CLASSIFIER | {"backbone": f"resnet{depth}.tv_in1k"} for depth in (18, 34, 50, 101, 152)},
}


def _kind(architecture: Architecture) -> tuple[str | None, ...]:
    return architecture.task, architecture.base, architecture.faster, architecture.attention, architecture.backbone
