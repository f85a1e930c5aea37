"""The commands a second that reach a simulated PLC which answers one request in each 10 ms scan.

    python -m benchmarks.modbus

The PLC answers each command with an outcome, and the time runs until the last of those has been heard.
"""

import time
from contextlib import closing

from pickline_bridge.address import Address
from pickline_bridge.messages import Outcome
from pickline_bridge.modbus import ModbusLink
from tests.bridge.scanning_plc import ScanningPlc
from tests.support.peers import a_pick, eventually

SCAN_S = 0.01
COMMANDS = 250


def measure(function_23: bool | str) -> tuple[float, float]:
    """Commands a second, and requests for each."""
    with closing(ScanningPlc(function_23, SCAN_S)) as plc, closing(ModbusLink(Address.parse(plc.url))) as link:
        eventually(lambda: not link.problem)
        started_s = time.monotonic()
        requests = plc.requests
        assert all(link.send(a_pick(number, 60_000)) for number in range(COMMANDS))
        heard = 0
        while heard < COMMANDS:
            if command := plc.receive(0.002):
                plc.report(Outcome(id=command.id, result="picked", revision=0))
            heard += len(link.outcomes())
        return COMMANDS / (time.monotonic() - started_s), (plc.requests - requests) / COMMANDS


if __name__ == "__main__":
    for title, function_23 in (("with function 23", True), ("without it", "refuse")):
        print("{}: {:.0f} commands a second, {:.2f} requests each".format(title, *measure(function_23)))
