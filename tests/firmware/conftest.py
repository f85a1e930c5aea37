import subprocess
from pathlib import Path

import pytest

from tests.support.board import FIRMWARE


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """The firmware's core, compiled for the host."""
    path = tmp_path_factory.mktemp("core") / "core"
    core = FIRMWARE / "ejectors"
    flags = "-std=c99 -O1 -Wall -Wextra -Wconversion -Werror -pedantic -fsanitize=undefined,bounds-strict"
    sources = [Path(__file__).with_name("host.c"), *core.glob("*.c")]
    subprocess.run(["cc", *flags.split(), "-fno-sanitize-recover", "-I", core, *sources, "-o", path], check=True)
    return path
