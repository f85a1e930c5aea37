"""The drive's run signal and an encoder's stop input, from a real Mosquitto, a PLC and the real firmware."""

import time

import pytest

from pickline.twin.truth import Drive
from pickline_bridge.address import Address
from pickline_bridge.connect import open_encoder, open_run_signal
from pickline_bridge.run_signal import running_in
from tests.bridge.scanning_plc import READ_COILS, READ_INPUTS, ScanningPlc
from tests.support.board import Board
from tests.support.peers import Client, eventually


def signal_at(url):
    return open_run_signal(Address.parse(url, run_signal=True))


@pytest.mark.parametrize(
    ("running", "payloads"),
    [
        (True, [b"1", b"true", b"ON\r\n", b'"running"', b'{"running": true}', b'{"value": 1}']),
        (False, [b"0", b"False", b"off", b'{"running": false, "value": 1}']),
        (None, [b"", b"2", b"\xff", b"{", b"{}", b'{"a":' * 2000, b"offline"]),
    ],
)
def test_payloads_as_plants_send_them(running, payloads):
    assert {running_in(payload) for payload in payloads} == {running}


def test_a_signal_on_a_topic_goes_stale_and_a_retained_one_counts_only_if_asked_for(broker, closed):
    drive = closed(Client(broker.port))
    drive.publish("belt", "true", retain=True)
    url = f"mqtt://127.0.0.1:{broker.port}?topic=belt"
    repeated = closed(signal_at(f"{url}&stale_s=0.3"))
    on_change = closed(signal_at(f"{url}&stale_s=0"))
    eventually(lambda: on_change.running)
    assert repeated.running is None
    eventually(lambda: drive.publish("belt", "0") or repeated.running is False)
    eventually(lambda: repeated.running is None)
    assert "for 0.3 s" in repeated.outage
    assert on_change.running is False
    broker.close()
    eventually(lambda: on_change.running is None)


@pytest.mark.parametrize(
    ("options", "table", "when_set"), [("coil=7", READ_COILS, True), ("input=7&invert=true", READ_INPUTS, False)]
)
def test_a_signal_from_a_plc_is_unknown_once_the_plc_is_gone(closed, options, table, when_set):
    plc = closed(ScanningPlc())
    signal = closed(signal_at(f"{plc.url}?{options}"))
    assert signal.running is not when_set
    plc.bits[table].add(7)
    eventually(lambda: signal.running is when_set)
    plc.close()
    eventually(lambda: signal.running is None)
    assert "does not answer" in signal.outage


def test_a_controller_that_is_no_picker_gives_its_count_its_run_signal_and_its_stop(tmp_path, firmware, closed):
    board = closed(Board(firmware, tmp_path, Drive.steady(0), time.monotonic()))
    url = f"serial://{board.port.path}"
    encoder = closed(open_encoder(Address.parse(url, encoder=True), 32))
    signal = signal_at(url)
    eventually(lambda: signal.running is False)
    board.process.stdin.write(b"r")
    eventually(lambda: signal.running)
    signal.close()
    eventually(lambda: not encoder.stopped)
    board.stop_input(True)
    eventually(lambda: encoder.stopped)
    board.stop_input(False)
    eventually(lambda: not encoder.stopped and not encoder.outage)


@pytest.mark.parametrize(
    ("url", "remedy"),
    [("mqtt://h", r"needs \?topic="), ("modbus://h?register=3", r"\?coil= or \?input="), ("tcp://h", "cannot come")],
)
def test_a_bad_url_gets_its_remedy(url, remedy):
    with pytest.raises(ValueError, match=remedy):
        Address.parse(url, run_signal=True)
