"""Compiled networks on disk."""

import os
import pwd

import numpy as np
import pytest

from pickline.errors import PicklineError
from pickline.files import cache_folder
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline.vision.runtimes import compiled_cache
from pickline.vision.runtimes.compiled_cache import CompiledNetwork

PICTURE = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CACHE_DIRECTORY", str(tmp_path))
    return tmp_path / "compiled"


def output():
    return Runner(Model.load("segmenter"), "openvino").run(PICTURE).copy()


def test_a_network_from_the_cache_is_not_compiled_again_and_gives_the_same_output(cache, monkeypatch):
    openvino = pytest.importorskip("openvino")
    first = output()
    (file,) = cache.iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[:-1000] + bytes(1000))
    assert np.array_equal(output(), first)
    assert file.read_bytes()[-1000:] != bytes(1000)
    monkeypatch.setattr(openvino.Core, "compile_model", None)
    assert np.array_equal(output(), first)


def test_a_cached_network_that_openvino_refuses_is_compiled_again(monkeypatch):
    pytest.importorskip("openvino")
    first = output()
    monkeypatch.setattr(CompiledNetwork, "read", lambda _: b"for another processor" * 100)
    assert np.array_equal(output(), first)


def test_another_model_or_other_settings_do_not_get_a_cached_network():
    CompiledNetwork(b"model", (1, 96)).write(b"compiled")
    assert CompiledNetwork(b"model", (1, 96)).read() == b"compiled"
    assert CompiledNetwork(b"other", (1, 96)).read() is None
    assert CompiledNetwork(b"model", (1, 128)).read() is None


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.write_text("a file in the folder's place")
    network = CompiledNetwork(b"model", ())
    network.write(b"compiled")
    assert network.read() is None


def test_a_user_with_no_home_folder_does_without_the_cache(monkeypatch):
    for name in ("CACHE_DIRECTORY", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    network = CompiledNetwork(b"model", ())
    network.write(b"compiled")
    assert network.read() is None
    with pytest.raises(PicklineError, match="Set CACHE_DIRECTORY"):
        cache_folder()


def test_the_cache_works_in_a_sandbox_that_hides_the_processor(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled_cache, "CPUINFO", tmp_path / "hidden")
    CompiledNetwork(b"model", ()).write(b"compiled")
    assert CompiledNetwork(b"model", ()).read() == b"compiled"


def test_the_least_recently_used_networks_make_room(cache, monkeypatch):
    monkeypatch.setattr(compiled_cache, "MOST_BYTES", 2500)
    used, unused, new = (CompiledNetwork(b"model", number) for number in range(3))
    for network in (used, unused):
        network.write(bytes(1000))
    for file in cache.iterdir():
        os.utime(file, (0, 0))
    used.read()
    new.write(bytes(1000))
    assert [bool(each.read()) for each in (used, unused, new)] == [True, False, True]
