"""The real AVR binary in simavr, with the daemon on a pty."""

from tests.support.peers import eventually
from tests.support.rig import Rig


def test_the_air_meets_each_piece_while_the_belt_speeds_up_and_stops(tmp_path, firmware):
    drive = (0, 300), (3, 300), (6, 1500), (7, 1500), (8, 0), (9.5, 0), (10, 600)
    with Rig(tmp_path, drive=drive, spacing_mm=200, fps=60) as rig:
        rig.add_board(firmware)
        rig.start()
        eventually(lambda: rig.scene.now_s() > 11, 30)
        rig.picks_again()
        # benchmarks/ejector.py measures the error. Here a loaded machine may hold the simulator back.
        assert rig.audit(within_mm=15)["states"]["picked"] >= 10
        levels = {lane: level for _, lane, level in rig.board.changes()}
        assert set(levels.values()) == {0}
