"""Settings and tables as people save them, and where results are written."""

import os
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest

from pickline.datasets.metrics.groups import read_groups
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.gate.config import GateConfig
from pickline.gate.trucks import read_trucks
from tests.support.peers import pickline


def saved(folder, text):
    (folder / "file").write_bytes(text.encode())
    return folder / "file"


def as_on_a_mac(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name =\u00a0"g"', "line 1, column 7), at a no-break space"),
        ("name = “g”", "at a left double quotation mark"),
        ("name = 'g'\nbéton armé = 1", "a key with spaces or accents"),
        ('name = "g"\nbroker = ["mqtt://u:hunter2@host"]', 'broker is ["mqtt://***@host"]'),
        pytest.param("name = " + "[" * 50_000 + "]" * 50_000, "nested over 20 levels", id="deep lists"),
        pytest.param("name = " + "[" * 390 + "]" * 390, "nested over 20 levels", id="lists that the parser takes"),
        pytest.param("name = " + "{a = " * 50_000, "nested over 20 levels", id="deep tables"),
        pytest.param("a." * 400_000 + "a = 1", "nested over 20 levels", id="deep key"),
        pytest.param("[" + "'a' . " * 900 + "a]", "nested over 20 levels", id="deep section"),
        pytest.param("name = " + "9" * 9000, "thousands of digits", id="long number"),
        pytest.param("name = 0x" + "9" * 9000, "name is a number of more than 19 digits", id="long hex number"),
        pytest.param("".join(f"key{n} = 1\n" for n in range(1020)), "1,001 more faults", id="many faults"),
        pytest.param("#" * 1_000_001, "over 1 MB", id="too long"),
    ],
)
def test_a_config_that_cannot_be_read_says_why(tmp_path, text, cause):
    with pytest.raises(PicklineError) as raised:
        GateConfig.load(saved(tmp_path, text))
    assert cause in str(raised.value)


def test_a_tilde_that_names_no_user_is_part_of_the_files_name(tmp_path):
    config = GateConfig.load(saved(tmp_path, 'name = "g"\ntrucks = "~$no such user.xlsx"\nrule = "~/rule.json"'))
    assert (config.trucks, config.rule) == (f"{tmp_path}/~$no such user.xlsx", f"{Path.home()}/rule.json")


def test_a_plate_is_the_same_however_its_accent_is_stored(tmp_path):
    table = "truck,floor_m2\nMÜ 7,12\n"
    assert read_trucks(saved(tmp_path, as_on_a_mac(table))) == read_trucks(saved(tmp_path, table)) == {"mü7": 12}
    with pytest.raises(PicklineError, match="but no trucks"):
        read_trucks(saved(tmp_path, "truck,floor_m2\n"))


def test_a_repeated_ticket_is_named_and_still_judged(tmp_path):
    table = saved(tmp_path, "id,weight_t,volume_m3\n1,3,12\n,3,12\n,3,12\n1,4,12\n1,3.0,12\n")
    result = pickline("gate", "judge", table, "--json", check=True)
    assert (len(result.stdout.splitlines()), "figures: 1, as on line 6." in result.stderr) == (5, True)


def test_groups_and_photos_are_the_same_however_they_are_spelt(tmp_path):
    table = (
        f"\ufeffMay\r\nPhoto;Light\r\nC:\\Café.JPG;Soirée\r\n;\r\na\u00a01;{as_on_a_mac('soirée')} \r\nb.jpg;day\r\n"
    )
    photos = [SimpleNamespace(path=Path(name)) for name in (as_on_a_mac("café.jpg"), "a 1.png", "b.jpg")]
    assert read_groups(saved(tmp_path, table), "light", photos) == {"soirée": [0, 1], "day": [2]}


def test_writing_keeps_a_link_and_a_pipe(tmp_path):
    (link := tmp_path / "link").symlink_to(saved(tmp_path, "old"))
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for path in (link, pipe):
            write_whole(path, b"new")
        assert (reader.read(), (tmp_path / "file").read_bytes(), link.is_symlink()) == (b"new", b"new", True)
