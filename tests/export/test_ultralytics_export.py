import pytest

from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import installed
from tests.support.drawn import drawn_photo


@pytest.mark.parametrize(("layout", "settings"), [("yolov8n.yaml", {}), ("yolo26n.yaml", {"nms": False})])
def test_a_stock_ultralytics_export_runs(tmp_path, monkeypatch, layout, settings):
    from ultralytics import YOLO

    monkeypatch.chdir(tmp_path)
    model = Model.load(YOLO(layout).export(format="onnx", imgsz=(96, 160), simplify=False, **settings))
    assert (model.card.input_size, len(model.card.materials), model.gives_rows) == ((160, 96), 80, bool(settings))
    for runtime in installed():
        boxes = Runner(model, runtime).detect_photo(drawn_photo(0)[0], 1e-9).boxes
        assert 0 <= boxes.min() < boxes.max() <= 1024
