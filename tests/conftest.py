import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import settings

from pickline.gate.densities import Densities
from tests.support.board import build
from tests.support.colour_models import write_colour_models
from tests.support.drawn import write_drawn_dataset
from tests.support.loads import counts_of, pure_densities
from tests.support.peers import mosquitto, pickline

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos. They are other people's, so the repository does not hold them."""
    if "PICKLINE_DATA" not in os.environ:
        pytest.skip("needs real photos: set PICKLINE_DATA to the folder that holds cyprus-belt")
    return Path(os.environ["PICKLINE_DATA"])


@pytest.fixture(scope="session")
def variants_folder(tmp_path_factory):
    """For the real belts' variants. All workers share it, as encoding one takes longer than counting it."""
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "variants"


@pytest.fixture
def closed():
    """Closes what it is given when the test ends, last first."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def broker(tmp_path, closed):
    return closed(mosquitto(tmp_path))


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A short video of the twin, beside its config and its truth."""
    video = tmp_path_factory.mktemp("clip") / "belt.mp4"
    result = pickline("simulate", "--seconds", 3, "--per-metre", 5, "--video", video)
    assert result.returncode == 0, result.stderr
    return video


@pytest.fixture(scope="session")
def drawn_photos(tmp_path_factory):
    """A small YOLO dataset of the twin's pieces, with outlines."""
    return write_drawn_dataset(tmp_path_factory.mktemp("drawn"))


@pytest.fixture(scope="session")
def painted_photos(tmp_path_factory):
    """The same in red, green and blue: a task that any short training learns by a wide margin."""
    return write_drawn_dataset(tmp_path_factory.mktemp("painted"), painted=True)


@pytest.fixture
def colour_models(tmp_path_factory, monkeypatch):
    """A folder of models that go by colour. In the test's own process, they stand in for the shipped ones."""
    folder = write_colour_models(tmp_path_factory.mktemp("models"))
    monkeypatch.setattr("pickline.models.SHIPPED", folder)
    return folder


@pytest.fixture(scope="session")
def firmware(tmp_path_factory):
    """The folder with the AVR binary and the simulator."""
    return build(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(scope="session")
def densities(tmp_path_factory):
    """Their file."""
    file = tmp_path_factory.mktemp("gate") / "densities.json"
    Densities(counts_of(*pure_densities(50_000))).save(file)
    return file
