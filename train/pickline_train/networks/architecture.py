"""Which network to build, and the names by which users choose one."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from pickline.errors import PicklineError
from pickline.vision.card import Task

LightBackbone = Literal["shufflenetv2", "mobilenetv3", "ghostnet", "fasternet"]
ConvolutionalHead = Literal["fcn", "pspnet", "deeplabv3", "deeplabv3+", "upernet", "fastfcn"]
AttentionHead = Literal["psanet", "ocrnet", "encnet", "non-local", "apcnet", "danet", "isanet"]
Transformer = Literal["vit", "beit", "dinov2"]
OtherBase = Literal["yolov8n", "yolo11n", "yolo26n", "lr-aspp", "mask-rcnn", "pointrend", "timm"]

LIGHT_BACKBONES = get_args(LightBackbone)
RESNET_SEGMENTERS = (*get_args(ConvolutionalHead), *get_args(AttentionHead))
ZOO = (*RESNET_SEGMENTERS, *get_args(Transformer))
"""The segmenters of the truck-load benchmark."""
TRANSFORMERS = {
    "vit": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "beit": "beit_base_patch16_224.in22k_ft_in22k_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
}


class Architecture(BaseModel):
    """The description from which a network is built. The defaults are FE-YOLO as published."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    task: Task = "detect"
    base: OtherBase | LightBackbone | ConvolutionalHead | AttentionHead | Transformer = "yolov8n"
    faster: Literal["none", "backbone", "neck", "all"] = "backbone"
    """Where Faster_C2f takes the place of C2f."""
    attention: Literal["none", "eca", "sa", "gam", "rescbam"] = "eca"
    """The module after each C2f of the neck."""
    width: float = Field(1.0, ge=0.25, le=4)
    """Channels, as a share of the base's."""
    activation: Literal["relu", "silu"] = "silu"
    pruned: bool = False
    """The layers are then unfolded, and their widths are those of the weights."""
    backbone: str | None = None
    """A classifier's or an embedder's backbone, by its name in timm."""
    side: int = Field(224, ge=32, le=1024)
    """The side of that backbone's square input."""

    @classmethod
    def named(cls, name: str, **options: Any) -> "Architecture":
        """Width and activation apply to YOLOv8n and its variants. The other networks stay as their makers have them."""
        if name not in NETWORKS:
            raise PicklineError(f"There is no network or file {name}. The networks are {', '.join(NETWORKS)}.")
        architecture = cls(**NETWORKS[name])
        if architecture.is_yolov8n:
            return cls(**NETWORKS[name], **options)
        return architecture

    @property
    def is_yolov8n(self) -> bool:
        """Whether it is YOLOv8n or a variant of it, such as FE-YOLO, for any task."""
        return self.base == "yolov8n"

    @property
    def fixed_side(self) -> int | None:
        """None where the input may be any multiple of 32 pixels each way."""
        return self.side if self.base == "timm" else None

    def __str__(self) -> str:
        names = (name for name, options in NETWORKS.items() if _kind(Architecture(**options)) == _kind(self))
        text = next(names, self.backbone or f"{self.faster}-{self.attention}")
        if self.pruned:
            text = f"pruned {text}"
        if self.is_yolov8n:
            text += f", width {self.width:g}, {self.activation}"
        return text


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
    **{f"{name}-yolo": _STOCK | {"base": name} for name in LIGHT_BACKBONES},
    "yolo11n": _STOCK | {"base": "yolo11n"},
    "yolo26n": _STOCK | {"base": "yolo26n"},
    "light-segmenter": {"task": "segment"},
    "yolo26n-sem": _STOCK | {"task": "segment", "base": "yolo26n"},
    "lr-aspp": _STOCK | {"task": "segment", "base": "lr-aspp"},
    **{name: _STOCK | {"task": "segment", "base": name} for name in ZOO},
    "fe-yolo-masks": {"task": "instances"},
    "mask-rcnn": _STOCK | {"task": "instances", "base": "mask-rcnn"},
    "pointrend": _STOCK | {"task": "instances", "base": "pointrend"},
    **{f"rwnet-{depth}": CLASSIFIER | {"backbone": f"resnet{depth}.tv_in1k"} for depth in (18, 34, 50, 101, 152)},
}
"""The first of each task is its default."""


def names_for(task: str) -> list[str]:
    return [name for name, options in NETWORKS.items() if Architecture(**options).task == task]


def _kind(architecture: Architecture) -> tuple[str | None, ...]:
    return architecture.task, architecture.base, architecture.faster, architecture.attention, architecture.backbone
