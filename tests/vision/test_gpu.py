"""`pytest -m gpu` runs these on a device. Elsewhere the same tests run on stand-ins."""

import gc
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from pickline.errors import PicklineError
from pickline.models import SHIPPED
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for
from pickline_export import engine
from pickline_export.parity import difference, pictures_for
from tests.support import fake_gpu
from tests.support.drawn import drawn_photo
from tests.support.peers import pickline

SIZE = 256, 224


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    import cuda.bindings

    runtime = fake_gpu.Runtime()
    runtime.spoil, runtime.builds = np.asarray, []
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    monkeypatch.setattr(cuda.bindings, "runtime", runtime, raising=False)
    monkeypatch.setitem(sys.modules, "tensorrt", fake_gpu.tensorrt(runtime, lambda output: runtime.spoil(output)))
    monkeypatch.setattr(engine, "build_plan", lambda _t, _l, model, *_: runtime.builds.append(model) or model.onnx)
    yield runtime
    sys.modules.pop("pickline.vision.runtimes.on_tensorrt", None)


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch, tmp_path_factory):
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path_factory.getbasetemp()))
    return None


def on_tensorrt(name="detector", precision=None):
    return Runner(model_for(name, "tensorrt", precision), "tensorrt")


@pytest.mark.parametrize(("name", "precision"), [file.stem.split("-") for file in sorted(SHIPPED.glob("tensorrt/*"))])
def test_an_engine_from_the_cache_finds_what_its_file_finds(gpu, name, precision):
    size = Model.load(name).card.input_size or SIZE
    on_tensorrt(name, precision).prepare(size)
    runner = on_tensorrt(name, precision)
    pictures = list(pictures_for(runner.card, size, None))[:4]
    assert difference(Runner(runner.model, "onnxruntime"), runner, pictures) is None
    assert gpu is None or len(gpu.builds) == 1


def test_a_truncated_or_foreign_engine_is_named_and_can_be_built_again(gpu):
    path = on_tensorrt().build_engine(SIZE, None)
    whole, other = path.read_bytes(), on_tensorrt("segmenter").build_engine(SIZE, None).read_bytes()
    for data, fault in (
        (whole[:-9], "truncated or damaged"),
        (other, "built for another model"),
        (b"ptrt\0", "no engine"),
    ):
        path.write_bytes(data)
        with pytest.raises(PicklineError, match=fault):
            on_tensorrt().prepare(SIZE)
    assert on_tensorrt().build_engine(SIZE, None) == path
    on_tensorrt().prepare(SIZE)


@pytest.mark.gpu
def test_onnx_runtimes_cuda_provider():
    runner = Runner(model_for("detector", "cuda"), "cuda")
    assert difference(Runner(runner.model, "onnxruntime"), runner, pictures_for(runner.card, SIZE, None)) is None


@pytest.mark.gpu
def test_a_whole_line_on_tensorrt():
    result = pickline("simulate", "--seconds", 3, "--runtime", "tensorrt")
    assert (result.returncode, "(100.0%)" in result.stdout) == (0, True)


def test_a_look_allocates_nothing_and_an_engine_frees_all_that_it_took(stand_in):
    runner = on_tensorrt()
    runner.prepare(SIZE)
    held = set(stand_in.held)
    runner.prepare(SIZE)
    assert set(stand_in.held) == held
    del runner
    gc.collect()
    assert stand_in.held == {}


def test_another_gpu_gets_its_own_engine(stand_in):
    first = on_tensorrt().build_engine(SIZE, None)
    stand_in.name = b"Thor"
    assert on_tensorrt().build_engine(SIZE, None) != first


@pytest.mark.parametrize("spoil", [lambda output: output * np.nan, lambda output: output * 0.7])
def test_an_engine_that_computes_wrongly_is_not_kept(stand_in, tmp_path, spoil):
    on_tensorrt().prepare(SIZE)
    stand_in.spoil = spoil
    cv2.imwrite(str(tmp_path / "belt.png"), drawn_photo(1)[0])
    with pytest.raises(PicklineError, match="Refused: the engine"):
        on_tensorrt().build_engine(SIZE, tmp_path / "belt.png")
    assert list(tmp_path.glob("engines/*.engine")) == []
    stand_in.spoil = np.asarray
    with pytest.raises(PicklineError, match="To try this engine again"):
        on_tensorrt().prepare(SIZE)


def test_the_cpus_int8_is_refused_on_a_gpu(stand_in):
    with pytest.raises(PicklineError, match="is INT8 for a CPU"):
        Runner(Model.load("detector"), "tensorrt").prepare(SIZE)


@pytest.mark.parametrize("runtime", ["tensorrt", "cuda"])
def test_a_missing_gpu_is_an_error_and_never_the_cpu(tmp_path, runtime, monkeypatch):
    """CUDA's real bindings, on a machine whose GPUs are hidden."""
    if not find_spec("tensorrt"):
        (tmp_path / "tensorrt.py").write_text("__version__ = '11.4'")
    cv2.imwrite(str(tmp_path / "belt.png"), drawn_photo(1)[0])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = pickline("predict", "belt.png", "--runtime", runtime, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("A GPU was asked for")
