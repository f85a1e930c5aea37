"""The real AVR binary in simavr, with the daemon on a pty."""

import os
import select
import signal
import time

from pickline.twin.truth import Drive
from pickline_bridge import wire
from pickline_bridge.framing import Deframer
from tests.support.board import Board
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


def test_a_simulator_that_was_held_up_tells_nothing_of_the_time_that_it_lost(tmp_path, firmware, closed):
    board = closed(Board(firmware, tmp_path, Drive.steady(0), time.monotonic()))
    deframer = Deframer()
    port = os.open(board.port.path, os.O_RDONLY | os.O_NOCTTY)
    clocks_us = []

    def listen():
        data = os.read(port, 4096) if select.select([port], [], [], 0)[0] else b""
        clocks_us.extend(wire.unpack_state(packet.body).clock for packet in deframer.feed(data))
        return clocks_us

    eventually(listen)
    board.process.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    listen()
    board.process.send_signal(signal.SIGCONT)
    last = len(clocks_us) - 1
    eventually(lambda: len(listen()) > last + 2)
    os.close(port)
    assert clocks_us[last + 2] - clocks_us[last] > 400_000
