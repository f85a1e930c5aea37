"""Against a pymodbus server."""

import math

import pytest
from pymodbus.client import ModbusTcpClient

from pickline.twin.broker import free_port
from pickline_bridge import registers
from pickline_bridge.address import Address
from pickline_bridge.controller import State
from pickline_bridge.errors import LinkError
from pickline_bridge.handshake import Handshake, WaitingCommand
from pickline_bridge.messages import Cancel, Outcome, Pulse
from pickline_bridge.modbus import ModbusEncoder, ModbusLink
from pickline_bridge.plc import COUNT, ModbusPickerEnd
from tests.bridge.picks import DETAILS, a_complete_pick, details_in
from tests.bridge.scanning_plc import ScanningPlc
from tests.support.peers import RUN_ID, a_pick, eventually


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def plc(port, closed):
    return closed(ModbusPickerEnd(port, lanes=8, count=lambda: 0x12345678))


def link_to(port, options="", lanes=0):
    return ModbusLink(Address.parse(f"modbus://127.0.0.1:{port}{options}"), lanes)


def test_a_burst_of_commands_and_their_outcomes_each_arrive_once_and_in_order(plc, port, closed):
    link = closed(link_to(port))
    picks = [a_pick(number, 60_000) for number in range(100)]
    assert all(link.send(pick) for pick in picks)
    assert link.send(Cancel(id=picks[0].id, run_id=RUN_ID, revision=1, reason="stop"))
    *received, cancel = (plc.receive(20) for _ in range(101))
    assert ([each.id for each in received], type(cancel)) == ([pick.id for pick in picks], Cancel)
    outcomes = [Outcome(id=pick.id, result="picked", revision=0) for pick in picks]
    heard = []
    for outcome in outcomes:
        plc.report(outcome)
    eventually(lambda: heard.extend(link.outcomes()) or len(heard) >= 100)
    assert heard == outcomes


def exchange_burst(plc, link, count=60):
    """Returns the ids that the PLC took, each of which it answers, and the ids of the outcomes that were heard."""
    picks = [a_pick(number, 60_000) for number in range(count)]
    for pick in picks:
        eventually(lambda pick=pick: link.send(pick))
    taken = []
    for _ in picks:
        taken.append(plc.receive(20).id)
        plc.report(Outcome(id=taken[-1], result="picked", revision=0))
    heard = []
    eventually(lambda: heard.extend(link.outcomes()) or len(heard) >= count)
    assert sorted(taken) == sorted(pick.id for pick in picks)
    return taken, [outcome.id for outcome in heard]


@pytest.mark.parametrize(("function_23", "most_requests"), [(True, 1.5), ("refuse", 2.5), ("hang up", 2.5)])
def test_a_plc_that_answers_once_a_scan_gets_few_requests_for_a_command_and_its_outcome(
    closed, function_23, most_requests
):
    plc = closed(ScanningPlc(function_23))
    link = closed(ModbusLink(Address.parse(plc.url)))
    requests = []
    report = plc.report
    plc.report = lambda outcome: requests.append(plc.requests) or report(outcome)
    taken, heard = exchange_burst(plc, link)
    assert taken == heard == [f"{RUN_ID}-{number}" for number in range(60)]
    assert requests[-1] - requests[0] < most_requests * 60


def test_a_plc_that_now_and_then_answers_twice_in_a_scan_loses_nothing(closed):
    plc = closed(ScanningPlc(scans_before=lambda request: request % 17 != 0))
    taken, heard = exchange_burst(plc, closed(ModbusLink(Address.parse(plc.url))))
    assert heard == taken


@pytest.mark.parametrize("asks", [True, False])
def test_the_details_of_a_pick_go_only_to_a_plc_that_asks_for_them(port, closed, asks):
    plc = closed(ModbusPickerEnd(port, complete_picks=asks))
    assert closed(link_to(port)).send(a_complete_pick(1, 60_000))
    received = plc.receive(20)
    words = closed(ModbusTcpClient("127.0.0.1", port=port)).read_holding_registers(58, count=40).registers
    if asks:
        assert details_in(received) == DETAILS
        assert words[:2] == [0x427A, 0], "62.5 as a REAL"
    else:
        assert (received.pose, set(words)) == (None, {0})


def test_a_plc_that_asks_for_details_where_there_is_no_room_gets_no_picks(port, closed):
    closed(ModbusPickerEnd(port, complete_picks=True))
    link = closed(ModbusLink(Address.parse(f"modbus://127.0.0.1:{port}"), room=97))
    assert "take 98 registers" in link.problem
    assert not link.send(a_complete_pick())


@pytest.mark.parametrize("is_cancel", [False, True])
def test_after_a_break_a_command_that_may_have_been_taken_is_sent_again_only_if_it_is_a_cancel(is_cancel):
    handshake = Handshake()
    handshake.waiting.extend(WaitingCommand(str(piece), [], [], math.inf, is_cancel) for piece in range(9))

    def read(taken, combined=True):
        handshake.hear(registers.PlcStatus(State(True, 1, 0), taken, None, 0), 0.01, combined)

    read(0, combined=False)
    written = 0
    while (command := handshake.command()).piece_id != "7":
        read(written)
        written = command.number
    assert handshake.waiting[0].piece_id == "6", "7 went out before 6 was seen to be taken"
    handshake.restart()
    read(command.number, combined=False)
    assert handshake.command().piece_id == ("6" if is_cancel else "8")


def test_the_registers_lie_where_the_manual_says(plc, port, closed):
    link = closed(link_to(port))
    pulse = Pulse(first_lane=2, last_lane=3, length_ms=9, lead_ms=15, counts=-80)
    link.beat(armed=True)
    assert link.send(a_pick(70_000, 60_000, revision=4, bin=9, count=0x10002, pulse=pulse))
    plc.receive(20)
    words = closed(ModbusTcpClient("127.0.0.1", port=port)).read_holding_registers(0, count=60).registers
    assert (words[:3], words[6], words[20:22]) == ([1, 1, 8], 1, [1, 1])
    assert words[30:39] == [registers.FIRE_BY_COUNT, 0x0123, 0x4567, 0x89AB, 1, 70_000 - 65_536, 4, words[3], 9]
    assert words[43:58] == [1, 2, 0, 9500, 0, 2105, 600, 900, 700, 2, 3, 0xFFFF, 65_536 - 80, 15, 1]


def test_a_stop_too_few_lanes_and_a_wrong_register_are_named(plc, port, closed):
    assert "has 8 lanes" in closed(link_to(port, lanes=9)).problem
    link = closed(link_to(port))
    plc.stopped = True
    assert eventually(lambda: link.stopped)
    assert not link.send(a_pick())
    with pytest.raises(LinkError, match="refuses register 5000"):
        link_to(port, "?register=5000")
    with pytest.raises(LinkError, match="does not answer"):
        link_to(free_port())


def test_after_a_restart_the_plc_hears_nothing_more_of_an_earlier_pick(plc, port, closed):
    link = closed(link_to(port))
    assert link.send(a_pick(1, 60_000))
    plc.receive(20)
    plc.close()
    eventually(lambda: link.problem)
    again = closed(ModbusPickerEnd(port))
    eventually(lambda: link.send(a_pick(2, 60_000)))
    assert not link.send(a_pick(1, 60_000, revision=1))
    assert again.receive(20).id == f"{RUN_ID}-2"


@pytest.mark.parametrize(
    ("options", "bits", "count"),
    [("", 32, 0x12345678), ("&words=low-first", 32, 0x56781234), ("&table=input", 16, 0x1234)],
)
def test_an_encoders_register(plc, port, closed, options, bits, count):
    address = Address.parse(f"modbus://127.0.0.1:{port}?register={COUNT}{options}", encoder=True)
    assert eventually(closed(ModbusEncoder(address, bits)).readings)[0].count == count
