import json

import pytest

from tests.support.commands import json_of


@pytest.mark.parametrize(("model", "extra"), [("detector", ["precision-recall.png"]), ("segmenter", [])])
def test_evaluate_writes_its_report(drawn_photos, tmp_path, model, extra):
    (result,) = json_of("evaluate", drawn_photos, "--model", model, "--report", tmp_path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["confusion.png", "figures.json", "mistakes.png", *extra]
    assert json.loads((tmp_path / "figures.json").read_text()).items() <= result.items()
