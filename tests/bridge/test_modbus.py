"""Against a pymodbus server."""

import pytest
from pymodbus.client import ModbusTcpClient

from pickline.twin.broker import free_port
from pickline_bridge import registers
from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.messages import Cancel, Outcome, Pulse
from pickline_bridge.modbus import ModbusEncoder, ModbusLink
from pickline_bridge.plc import COUNT, ModbusPickerEnd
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
    link, picks = closed(link_to(port)), [a_pick(number, 60_000) for number in range(100)]
    assert all(link.send(pick) for pick in picks)
    assert link.send(Cancel(id=picks[0].id, run_id=RUN_ID, revision=1, reason="stop"))
    *received, cancel = (plc.receive(20) for _ in range(101))
    assert ([each.id for each in received], type(cancel)) == ([pick.id for pick in picks], Cancel)
    outcomes, heard = [Outcome(id=pick.id, result="picked", revision=0) for pick in picks], []
    for outcome in outcomes:
        plc.report(outcome)
    eventually(lambda: heard.extend(link.outcomes()) or len(heard) >= 100)
    assert heard == outcomes


def test_the_registers_lie_where_the_manual_says(plc, port, closed):
    link, pulse = closed(link_to(port)), Pulse(first_lane=2, last_lane=3, length_ms=9, lead_ms=15, counts=-80)
    link.beat(armed=True)
    assert link.send(a_pick(70_000, 60_000, revision=4, bin=9, count=0x10002, pulse=pulse))
    plc.receive(20)
    words = closed(ModbusTcpClient("127.0.0.1", port=port)).read_holding_registers(0, count=60).registers
    assert (words[:3], words[6], words[20:22]) == ([1, 1, 8], 1, [1, 1])
    assert words[30:39] == [registers.FIRE_BY_COUNT, 0x0123, 0x4567, 0x89AB, 1, 70_000 - 65_536, 4, words[3], 9]
    assert words[43:58] == [1, 2, 0, 9500, 0, 2105, 600, 900, 700, 2, 3, 0xFFFF, 65_536 - 80, 15, 1]


def test_a_stop_too_few_lanes_and_a_wrong_register_are_named(plc, port, closed):
    assert "has 8 lanes" in closed(link_to(port, lanes=9)).problem
    link, plc.stopped = closed(link_to(port)), True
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
