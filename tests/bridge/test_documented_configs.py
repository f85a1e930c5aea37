"""The sections of a config that the pages on links show. They are only read, so no link is opened."""

import re
from pathlib import Path

import pytest

from pickline.config.file import read_config

DOCS = Path(__file__).parents[2] / "docs"
LINE = """
name = "line1"
camera = { source = "belt.mp4" }
belt = { corners_px = [[0, 0], [512, 0], [512, 640], [0, 640]], width_mm = 512, length_mm = 640 }
"""


@pytest.mark.parametrize("page", ["links", "tcp", "gcode", "opcua", "modbus", "serial", "firmware"])
def test_the_pickers_that_a_page_shows_are_complete(page, tmp_path):
    sections = re.findall(r"```toml\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    pickers = [section for section in sections if "[[picker]]" in section]
    assert pickers
    for section in pickers:
        (tmp_path / "line.toml").write_text(LINE + section)
        assert len(read_config(tmp_path / "line.toml").picker) == 1
