"""The computer under the line fails: its model, its clock, its disk, and the process itself."""

import math
import signal
import time
from pathlib import Path

from tests.support.peers import eventually, pickline


def test_a_stalled_main_loop_lets_the_outputs_go_off_in_the_middle_of_their_pulses(rig, firmware):
    rig.add_board(firmware, encoder=False)
    rig.config["picker"][0]["min_pulse_ms"] = 2000
    rig.start()

    def open_at(time_s):
        states = {lane: on for at_s, lane, on in rig.board.changes() if at_s <= time_s}
        return {lane for lane, on in states.items() if on}

    eventually(lambda: open_at(math.inf), 30)
    stalled_s = rig.scene.now_s()
    rig.camera_fault("stalled")
    rig.alarm("daemon", "The main loop has stalled")
    rig.camera_fault("")
    rig.expect("alarm", source="daemon", active=False)
    assert open_at(stalled_s)
    assert not open_at(stalled_s + 1.2), "a pulse outlasted the heartbeat"
    rig.stop()


def test_a_stalled_model_raises_an_alarm_and_the_line_recovers(with_arm):
    rig = with_arm
    rig.start()
    rig.picks_again()
    rig.process.send_signal(signal.SIGUSR1)
    rig.alarm("daemon", "The model has stalled")
    rig.expect("alarm", source="daemon", active=False)
    rig.picks_again()
    rig.audit()


def test_the_wall_clock_steps_back_and_forward(with_arm):
    rig = with_arm
    rig.start()
    rig.picks_again()
    for seconds, cause in ((-3600, "clock has jumped"), (86_400, "clock is off"), (0, "clock has jumped")):
        rig.step_clock(seconds)
        rig.alarm("picker picker1", cause)
    rig.picks_again()
    rig.audit()


def test_a_full_disk_stops_no_pick_loses_no_record_and_keeps_a_disarm(with_arm):
    rig, disk = with_arm, with_arm.folder / "test.state"
    disk.mkdir()
    mount = f'mount -t tmpfs -o size=2m disk {disk} && exec "$@"'
    rig.start("unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh")
    rig.picks_again()
    inside = Path(f"/proc/{rig.process.pid}/root{disk}")
    with (inside / "filler").open("wb", buffering=0) as filler:
        assert filler.write(bytes(4_000_000)) < 4_000_000
    rig.alarm("journal", "disk is full")
    rig.picks_again()
    (rig.folder / "inside.toml").write_text(f'state_dir = "{inside}"\n{rig.file.read_text()}')
    assert pickline("disarm", rig.folder / "inside.toml").returncode == 0
    rig.alarm("arming", "Disarmed by the user")
    (inside / "filler").unlink()
    rig.expect("alarm", source="journal", active=False)
    with (inside / "journal.sqlite").open("rb") as journal:
        status = rig.stop()
        (disk / "journal.sqlite").write_bytes(journal.read())
    assert dict(rig.journal("SELECT state, count(*) FROM pieces GROUP BY state")) == status["states"]


def test_kill_9_loses_at_most_the_last_second_and_the_next_start_closes_the_books(with_arm):
    rig = with_arm
    rig.start()
    rig.picks_again()
    first = rig.process
    rig.start()
    assert rig.process.wait() == 1, "a second daemon on the same line must be refused"
    rig.process = first
    rig.picks_again()
    rig.process.kill()
    killed_ms = time.time() * 1000
    rig.process.wait()
    due = {piece["id"] for piece in rig.events("piece") if piece["unix_ms"] < killed_ms - 1000}
    assert due <= {piece_id for (piece_id,) in rig.journal("SELECT id FROM pieces")} != set()
    rig.start()
    rig.picks_again()
    rig.audit()
    assert rig.journal("SELECT count(*) > 0 FROM pieces WHERE reason = 'daemon killed'") == [(1,)]
    assert rig.journal("SELECT count(*) FROM alarms WHERE message LIKE '%was killed%'") == [(1,)]


def test_sigterm_takes_back_the_picks_that_are_out(rig, broker):
    rig.add_picker(f"mqtt://127.0.0.1:{broker.port}", lead_ms=1000, reach_mm=[1200, 1800])
    rig.start()
    rig.picks_again()
    pick = rig.expect("pick")
    rig.audit()
    assert {(e["result"], e["reason"]) for e in rig.events("outcome") if e["id"] == pick["id"]} == {
        ("skipped", "line stopped")
    }
