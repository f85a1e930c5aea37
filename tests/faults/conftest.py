import pytest

from tests.support.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def with_arm(rig, broker):
    rig.add_picker(f"mqtt://127.0.0.1:{broker.port}")
    return rig
