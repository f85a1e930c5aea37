"""`pytest -m gpu` runs these on a device. Elsewhere the same tests run on stand-ins."""

import gc
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from pickline.errors import PicklineError
from pickline.models import SHIPPED
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.engine_job import EngineJob
from pickline.vision.runtimes.profile import Profile
from pickline.vision.runtimes.selection import model_for
from pickline_export.parity import difference, pictures_for
from tests.support import fake_gpu
from tests.support.drawn import drawn_photo
from tests.support.peers import pickline

SIZE = 256, 224


@pytest.fixture
def stand_in(tmp_path):
    with fake_gpu.in_this_process(tmp_path) as tensorrt:
        yield tensorrt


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
    pictures = list(pictures_for(runner.card, size, None))[:2]
    assert difference(Runner(runner.model, "onnxruntime"), runner, pictures) is None
    assert gpu is None or len(gpu.builds) == 1


def test_a_truncated_or_foreign_engine_is_named_and_can_be_built_again(gpu):
    path = on_tensorrt().build_engine(SIZE, None)
    whole = path.read_bytes()
    other = on_tensorrt("segmenter").build_engine(SIZE, None).read_bytes()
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
    gc.collect()
    held = set(stand_in.cuda.held)
    runner.prepare(SIZE)
    assert set(stand_in.cuda.held) == held
    assert stand_in.cuda.graph_launches > 0
    del runner
    gc.collect()
    assert stand_in.cuda.held == {}


def test_another_gpu_gets_its_own_engine(stand_in):
    first = on_tensorrt().build_engine(SIZE, None)
    stand_in.cuda.name = b"Thor"
    assert on_tensorrt().build_engine(SIZE, None) != first


@pytest.mark.parametrize("spoil", [lambda output: output * np.nan, lambda output: output * 0.7])
def test_an_engine_that_computes_wrongly_is_not_kept(stand_in, tmp_path, spoil):
    on_tensorrt().build_engine(SIZE, None)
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


def test_photos_of_any_shape_share_one_engine_and_a_line_gets_its_own(stand_in):
    runner = on_tensorrt()
    for height, width in ((200, 300), (300, 200), (40, 900), (100, 100)):
        runner.detect_photo(np.zeros((height, width, 3), np.uint8))
    assert stand_in.builds == [((1, 32, 32, 3), (1, 1024, 1024, 3))]
    runner.build_engine(SIZE, None)
    assert stand_in.builds[1:] == [((1, 224, 256, 3), (1, 224, 256, 3))]


@pytest.mark.parametrize(
    ("input_shape", "shapes", "engines"),
    [
        ((1, "height", "width", 3), [(1, height, 2080 - height, 3) for height in range(32, 2049, 32)], 1),
        ((1, "height", "width", 3), [(1, side, side, 3) for side in range(32, 4097, 32)], 3),
        (("batch", 96, 96, 3), [(count, 96, 96, 3) for count in range(1, 65)], 2),
        (("batch", 3, "height", "width"), [(1, 3, side, 640) for side in range(32, 641, 32)], 1),
    ],
)
def test_a_few_profiles_hold_all_sizes_and_batches(input_shape, shapes, engines):
    model = replace(Model.load("detector", "fp16"), input_shape=input_shape)
    profiles = [Profile.around(model, shape) for shape in shapes]
    assert len(set(profiles)) == engines
    for profile, shape in zip(profiles, shapes, strict=True):
        assert (np.clip(shape, profile.least, profile.most) == shape).all()


def test_an_engine_that_cannot_be_captured_runs_too_and_says_so(stand_in, caplog):
    stand_in.synchronises = True
    on_tensorrt().prepare(SIZE)
    assert "runs without a CUDA graph" in caplog.text


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    """For other processes: a plain venv that cannot see TensorRT, and an ONNX Runtime that aborts on import."""
    venv = tmp_path / "venv"
    fake_gpu.write_as_packages(tmp_path / "system", venv)
    (venv / "onnxruntime.py").write_text("import os\nos.abort()\n")
    (venv / "sitecustomize.py").write_text(
        "import resource, pickline.jetson\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        f"pickline.jetson.SYSTEM_PACKAGES = [{str(tmp_path / 'system')!r}]\n"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(venv), str(Path(__file__).parents[2]), *sys.path]))
    monkeypatch.setenv("PICKLINE_JETSON", "1")
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    cv2.imwrite(str(tmp_path / "belt.png"), drawn_photo(1)[0][:96, :96])
    return tmp_path


@pytest.mark.skipif(not find_spec("openvino"), reason="needs the extra openvino")
def test_a_jetsons_first_start_builds_in_another_process_with_cores_offline_and_no_simulator(jetson):
    script = (
        "import os, sys\n"
        "from pickline.vision.runner import Runner\n"
        "from pickline.vision.runtimes.selection import model_for\n"
        "runner = Runner(model_for('segmenter', None))\n"
        "runner.prepare((64, 64))\n"
        "print(runner.runtime, os.getpid(), *sys.modules)\n"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    runtime, process, *modules = result.stdout.split()
    (timings,) = jetson.glob("engines/*.timings")
    assert runtime == "tensorrt"
    assert timings.read_text().split()[-1] != process
    assert [name for name in modules if name.startswith(("pickline.twin", "pickline_export", "onnxruntime"))] == []


def test_a_runtime_that_would_abort_is_named(jetson):
    result = pickline("predict", "belt.png", "--runtime", "onnxruntime", cwd=jetson)
    assert (result.returncode, result.stdout) == (1, "")
    assert "does not start while some cores are offline" in result.stderr


def test_a_builder_that_is_killed_is_named(monkeypatch, tmp_path):
    killed = tmp_path / "python"
    killed.write_text("#!/bin/sh\nkill -9 $$\n")
    killed.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(killed))
    with pytest.raises(PicklineError, match="ended by signal 9"):
        EngineJob(Model.load("segmenter"), None, (), None).run()
