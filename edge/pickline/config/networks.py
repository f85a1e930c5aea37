"""The [model] and [classifier] sections of a config."""

from typing import Literal

from pydantic import Field

from pickline.config.settings import Section


class ModelConfig(Section):
    """The networks that find, outline and name pieces, and their runtime."""

    file: str = Field("detector", description="an ONNX file, or a shipped model's name")
    segmenter: str | None = Field(None, description='an ONNX file, a shipped model\'s name, or "none"')
    embedder: str = Field("embedder", description="an ONNX file, or a shipped model's name")
    examples: str | None = Field(None, min_length=1, description="a file that `pickline teach` has made")
    runtime: Literal["openvino", "onnxruntime", "tensorrt", "cuda"] | None = Field(
        None, description="one of those, or leave the key out for the default"
    )
    precision: Literal["int8", "fp16"] | None = Field(None, description="the form of the shipped models to use")
    threads: int | None = Field(None, ge=1, le=64, description="the number of threads for the network")
    min_score: float | None = Field(None, gt=0, lt=1, description="a threshold in place of the model's own")


class ClassifierConfig(Section):
    """A classifier that renames the pieces of some materials."""

    materials: tuple[str, ...] = Field(
        min_length=1, description='the detector\'s materials whose pieces it renames, as in ["plastic"]'
    )
    file: str = Field("classifier", description="an ONNX file, or a shipped model's name")
    min_score: float | None = Field(None, gt=0, lt=1, description="a threshold in place of the classifier's own")
