"""The console of a recording with no picker."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from pickline.twin.broker import free_port
from tests.console.caller import Caller
from tests.support.peers import eventually

ASK = "from pickline.cli.recording_console import started_by_hand as ask; print(ask())"


def test_it_stays_up_after_the_end_teaches_the_line_and_leaves_its_journal_alone(clip, tmp_path, request):
    port = free_port()
    text = clip.with_suffix(".toml").read_text().replace(clip.name, str(clip))
    (tmp_path / "line.toml").write_text(f"{text}\n[console]\nport = {port}\ndoubt_below = 1\n")
    terminal, typed = pty.openpty()
    request.addfinalizer(lambda: [os.close(each) for each in (terminal, typed)])
    command = [sys.executable, "-m", "pickline", "run", tmp_path / "line.toml"]
    process = subprocess.Popen(command, stdin=typed, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    request.addfinalizer(process.kill)
    assert any("stays up" in line for line in process.stderr)

    console = Caller()
    console.url = f"http://127.0.0.1:{port}"
    pieces = console.get("/api/status")["pieces"]
    assert eventually(lambda: console.get("/api/history")["total"]["pieces"] == pieces > 0)
    assert console.ask("/api/picture.jpg")[1][:2] == b"\xff\xd8"
    assert console.ask("/api/switches", {"armed": True})[0] == 409
    group = eventually(lambda: console.get("/api/doubts")["groups"])[0]
    assert console.ask("/api/corrections", {"ids": [group[0]["id"]], "material": "slag"})[0] == 200
    process.send_signal(signal.SIGINT)
    assert "pieces" in process.communicate()[0]
    assert process.returncode == 0
    assert [file.name for file in (tmp_path / "twin.state").iterdir()] == ["examples.sqlite"]


@pytest.mark.parametrize(("script", "by_hand"), [('exec "$@"', "True"), ('"$@"; true', "False")])
def test_a_scripts_command_is_not_taken_for_a_typed_one_though_it_has_the_terminal(script, by_hand):
    terminal, typed = pty.openpty()
    command = ["setsid", "--ctty", "--wait", "sh", "-c", script, "sh", sys.executable, "-c", ASK]
    result = subprocess.run(command, stdin=typed, capture_output=True, text=True, check=True)
    os.close(terminal)
    os.close(typed)
    assert result.stdout.strip() == by_hand
