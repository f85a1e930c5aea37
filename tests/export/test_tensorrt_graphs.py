"""Every shipped graph for TensorRT: its numbers in ONNX Runtime, and its build by TensorRT-RTX, which needs no GPU."""

import numpy as np
import onnx
import onnxruntime
import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline.geometry import bounds, cut_close_up
from pickline.models import shipped_names
from pickline.photos import read_photo
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.profile import Profile
from pickline_export.engine import build_plan
from pickline_export.for_tensorrt import keep_best
from pickline_export.parity import difference, pictures_for
from pickline_train.weights import Weights
from tests.support import fake_gpu, ultralytics_models
from tests.support.drawn import drawn_photo
from tests.support.peers import pickline

IN_INT8 = ("detector", "segmenter")
"""The networks that name pieces lose accuracy in TensorRT's INT8."""
GRAPHS = [(name, "fp16") for name in shipped_names()] + [(name, "int8") for name in IN_INT8]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    import tensorrt_rtx_libs  # noqa: F401, I001 - it loads the libraries that the bindings need
    import tensorrt_rtx_bindings as trt

    logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
    return lambda model, profile: build_plan(trt, logger, model, profile, tmp_path_factory.mktemp("trt") / "timings")


@pytest.mark.parametrize(("name", "precision"), GRAPHS)
def test_it_builds_strongly_typed_for_any_size(build, name, precision):
    model = Model.load(name, precision)
    width, height = model.card.input_size or (608, 736)
    assert len(build(model, Profile.around(model, (1, height, width, 3)))) > 100_000


@pytest.mark.parametrize(("task", "form", "graphs"), [("detect", "nms", False), ("segment", "anchors", True)])
def test_an_ultralytics_file_runs_with_nms_inside_or_with_two_outputs(tmp_path, caplog, task, form, graphs):
    model = Model.load(ultralytics_models.export(tmp_path, task, form))
    picture = ultralytics_models.picture_of([(0, 60, 60), (2, 180, 120)])
    with fake_gpu.in_this_process(tmp_path) as tensorrt:
        output = Runner(model, "tensorrt").run(picture)
    assert np.allclose(output, Runner(model, "onnxruntime").run(picture), atol=1e-3)
    assert (len(tensorrt.builds), tensorrt.cuda.graph_launches > 0) == (1, graphs)
    assert "without a CUDA graph" not in caplog.text


def test_the_classifier_names_recyclables_as_its_file_for_the_cpu_does(real_data):
    photos = read_dataset(real_data / "trashnet", "valid")
    cpu, gpu = (Runner(Model.load("classifier", form), "onnxruntime") for form in (None, "fp16"))
    pictures = [read_photo(photo.path) for photo in photos.photos[::5]]
    assert np.mean([cpu.classify(each)[0].argmax() == gpu.classify(each)[0].argmax() for each in pictures]) > 0.95


@pytest.mark.parametrize(("name", "precision"), GRAPHS)
def test_every_shipped_model_has_its_graphs_and_the_float_weights_that_they_agree_with(name, precision):
    model = Model.load(name, precision)
    assert (model.takes_pixels, model.card.precision, model.card.target) == (True, precision, "tensorrt")
    assert model.card.materials == Model.load(name).card.materials
    pictures = pictures_for(model.card, model.card.input_size or (384, 320), None)
    assert difference(Weights.load(name), Runner(model, "onnxruntime"), pictures) is None


def test_the_embedder_gives_the_similarities_that_its_file_for_the_cpu_does():
    cpu, gpu = (Runner(Model.load("embedder", form), "onnxruntime") for form in (None, "fp16"))
    image, pieces = drawn_photo(3)
    close_ups = [cut_close_up(image, bounds(outline), cpu.card.input_size) for _, outline in pieces[:5]]
    assert np.mean([abs(cpu.run(each) - gpu.run(each)).mean() for each in close_ups]) < 0.02


@pytest.mark.parametrize("name", IN_INT8)
def test_int8_is_symmetric_with_float_biases_and_fp16_has_no_float_weights(name):
    graph = onnx.load_from_string(Model.load(name, "int8").onnx).graph
    tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zeros = [tensors[node.input[2]] for node in graph.node if node.op_type.endswith("uantizeLinear")]
    assert len(zeros) > 50
    assert all(zero.dtype == np.int8 and not zero.any() for zero in zeros)
    graph = onnx.load_from_string(Model.load(name, "fp16").onnx).graph
    filters = [tensor for tensor in graph.initializer if len(tensor.dims) == 4 and tensor.dims[0] > 1]
    assert {tensor.data_type for tensor in filters} == {onnx.TensorProto.FLOAT16}


def test_the_cpus_int8_is_no_graph_for_tensorrt(build):
    with pytest.raises(PicklineError, match="export --target tensorrt"):
        build(Model.load("detector"), Profile.exactly((1, 96, 96, 3)))


def test_an_export_needs_no_photos_and_says_when_it_returns_too_few_candidates(build, tmp_path):
    result = pickline("export", "detector", "--target", "tensorrt", "--out", tmp_path / "m.onnx", "--candidates", 200)
    assert result.returncode == 0, result.stderr
    runner, photo = Runner(Model.load(tmp_path / "m.onnx"), "onnxruntime"), drawn_photo(3)[0]
    assert (runner.run(photo).shape, runner.card.precision) == ((5, 200), "fp16")
    assert build(runner.model, Profile.exactly((1, 320, 384, 3)))
    assert runner.overflows(runner.run(np.tile(photo, (3, 3, 1))))


def test_parity_tells_a_wrong_model_from_a_right_one():
    class Swapped(Runner):
        """Colours and sides."""

        def run(self, image):
            return super().run(image[:, ::-1, ::-1].copy())

    for name, words in (
        ("detector", "alike"),
        ("segmenter", "alike"),
        ("classifier", "scores differ"),
        ("embedder", "scores differ"),
    ):
        model = Model.load(name)
        pictures = pictures_for(model.card, model.card.input_size or (256, 256), None)
        assert words in difference(Runner(model), Swapped(model), pictures)


def test_a_graph_of_a_newer_opset_keeps_its_best_too():
    ends = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 6, 3]) for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "g", ends[:1], ends[1:])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 20)], ir_version=9)
    columns = np.arange(18, dtype=np.float32).reshape(1, 6, 3)
    (best,) = onnxruntime.InferenceSession(keep_best(model, 2, 2).SerializeToString()).run(None, {"x": columns})
    assert (best == columns[..., [2, 1]]).all()
