"""The shipped models: ONNX files for a CPU, graphs for TensorRT, and float weights."""

from pathlib import Path

SHIPPED = Path(__file__).parent


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.onnx"))


def shipped_file(name: str, tensorrt_precision: str | None = None) -> Path:
    """The model's file for a CPU, or its graph for TensorRT in that precision."""
    if tensorrt_precision:
        return SHIPPED / "tensorrt" / f"{name}-{tensorrt_precision}.onnx"
    return SHIPPED / f"{name}.onnx"
