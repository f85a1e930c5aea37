"""What an ONNX file exported by Ultralytics says of itself. A field that is missing or malformed raises."""

import ast
from dataclasses import dataclass
from typing import Any

from pickline.arrays import Size
from pickline.errors import PicklineError
from pickline.geometry import STRIDE
from pickline.vision.card import Card, Task
from pickline.vision.header import Header, TensorShape
from pickline.vision.prototypes import InstanceHead
from pickline.vision.ultralytics_heads import OrientedBoxHead, OutputLayout, SegmentHead

TASKS: dict[str, Task] = {"detect": "detect", "segment": "instances", "obb": "instances"}
"""pickline's task for each of Ultralytics'."""
USUAL_PROTOTYPES = 32
USUAL_MASK_STRIDE = 4
"""These two hold where an export with `dynamic=True` leaves the sizes of its outputs open."""
_REMEDY = "Give a YOLO model for detection, segmentation or oriented boxes."


@dataclass(frozen=True, slots=True)
class UltralyticsFile:
    """An Ultralytics export that pickline can run."""

    header: Header

    @classmethod
    def of(cls, header: Header, name: str) -> "UltralyticsFile":
        """Refuses a model whose output would be misread."""
        task = header.metadata["task"]
        if task not in TASKS:
            raise PicklineError(f"{name}: a model for the task {task!r}. {_REMEDY}")
        if "rtdetr" in (header.metadata.get("head", "") + header.metadata.get("description", "")).lower():
            raise PicklineError(f"{name}: an RT-DETR model, whose boxes pickline cannot read. {_REMEDY}")
        file = cls(header)
        if not header.takes_uint8:
            file._check_input(name)
        file._check_outputs(name)
        return file

    def card(self) -> Card:
        metadata = self.header.metadata
        arguments = self._arguments
        half = self.header.takes_float16 or arguments.get("half") or arguments.get("quantize") == 16
        return Card(
            task=TASKS[metadata["task"]],
            network=metadata.get("description", "Ultralytics").split(" trained on")[0],
            materials=self._materials,
            photo_side=max(self._exported_size),
            mm_per_px=None,
            input_size=self._input_size,
            precision="fp16" if half else "fp32",
        )

    @property
    def gives_rows(self) -> bool:
        if self.header.metadata.get("end2end") == "True" or self._arguments.get("nms"):
            return True
        # Older exports of end-to-end models, such as YOLOv10, show it by their shape alone.
        _, first, second = self.header.output_shapes[0] or ("", "", "")
        return second == 6 + self._extras and first != 4 + len(self._materials) + self._extras

    def instance_head(self) -> InstanceHead:
        if self.header.metadata["task"] == "obb":
            return OrientedBoxHead(self._layout)
        return SegmentHead(self._layout, self._mask_stride)

    @property
    def _arguments(self) -> dict[str, Any]:
        return dict(ast.literal_eval(self.header.metadata.get("args", "{}")))

    @property
    def _materials(self) -> tuple[str, ...]:
        return tuple(map(str, ast.literal_eval(self.header.metadata["names"]).values()))

    @property
    def _exported_size(self) -> Size:
        height, width = ast.literal_eval(self.header.metadata["imgsz"])
        return width, height

    @property
    def _input_size(self) -> Size | None:
        _, _, height, width = self.header.input_shape
        if isinstance(width, int) and isinstance(height, int):
            return width, height
        # A P6 model needs multiples of 64, and the size of its export is one.
        return self._exported_size if int(self.header.metadata.get("stride", STRIDE)) > STRIDE else None

    @property
    def _layout(self) -> OutputLayout:
        return OutputLayout(len(self._materials), self._extras, self.gives_rows)

    @property
    def _prototypes_shape(self) -> TensorShape:
        return self.header.output_shapes[-1]

    @property
    def _extras(self) -> int:
        if self.header.metadata["task"] != "segment":
            return int(self.header.metadata["task"] == "obb")
        count = self._prototypes_shape[1]
        return count if isinstance(count, int) else USUAL_PROTOTYPES

    @property
    def _mask_stride(self) -> int:
        columns = self._prototypes_shape[-1]
        return self._exported_size[0] // columns if isinstance(columns, int) else USUAL_MASK_STRIDE

    def _check_input(self, name: str) -> None:
        batch, channels, _, _ = self.header.input_shape
        if isinstance(batch, int) and batch > 1:
            raise PicklineError(f"{name}: it takes {batch} pictures at a time. Export it with batch=1.")
        if isinstance(channels, int) and channels != 3:
            raise PicklineError(f"{name}: it takes pictures of {channels} channels. Give a model for colour pictures.")

    def _check_outputs(self, name: str) -> None:
        shapes = self.header.output_shapes
        if shapes == ((),) and self.header.metadata["task"] != "segment":
            return  # a tool that edits a graph may leave the shape out
        ranks = [3, 4] if self.header.metadata["task"] == "segment" else [3]
        if [len(shape) for shape in shapes] == ranks:
            values = shapes[0][2 if self.gives_rows else 1]
            if isinstance(values, str) or values == self._layout.values:
                return
        raise PicklineError(
            f"{name}: its outputs have the shapes {', '.join(map(str, shapes))}, which do not fit its task and its "
            f"{len(self._materials)} classes.\nExport it again with `yolo export format=onnx`, and do not edit it."
        )
