"""A pick's way to a simulated picker over each link, and a reading's way through the gate."""

import json
import queue
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.commands.timing import PICKLINE, exchange
from pickline.gate.densities import Densities
from pickline.twin.broker import free_port
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection
from pickline_bridge.connect import open_link
from pickline_bridge.link import Link, PickerEnd
from pickline_bridge.messages import Outcome
from pickline_bridge.opcua.link import OpcUaPickerEnd
from pickline_bridge.plc import ModbusPickerEnd
from pickline_bridge.serial import SerialPickerEnd
from pickline_bridge.tcp import TcpPickerEnd
from tests.bridge.test_gcode import Bench
from tests.support.board import Port
from tests.support.loads import counts_of, pure_densities
from tests.support.peers import Server, a_pick, eventually, mosquitto

LINE, PICKER = "line1", "arm1"
WAIT_S = 30
STROKES = 3


def measure(folder: Path) -> None:
    with closing(Port(folder / "tty")) as pty:
        _picks("a pty", Address.parse(f"serial://{pty.path}"), SerialPickerEnd(pty.controller))
    port = free_port()
    _picks("Modbus", Address.parse(f"modbus://127.0.0.1:{port}"), ModbusPickerEnd(port))
    address = Address.parse(f"tcp://127.0.0.1:{free_port()}")
    _picks("TCP", address, TcpPickerEnd(address))
    address = Address.parse(f"opc.tcp://127.0.0.1:{free_port()}")
    _picks("OPC UA", address, OpcUaPickerEnd(address, LINE, PICKER))
    for firmware in ("grbl", "marlin"):
        _strokes(firmware, folder)
    _readings(folder)


def _picks(name: str, address: Address, end: PickerEnd) -> None:
    def pick(number: int) -> None:
        eventually(lambda: _send(link, number))
        received = end.receive(WAIT_S)
        end.report(Outcome(id=received.id, result="picked", revision=0))

    with closing(open_link(address, LINE, PICKER)) as link, closing(end):
        exchange(f"a pick to the picker's end, over {name}", pick, 100)


def _send(link: Link, number: int) -> bool:
    link.beat(armed=True)
    link.outcomes()
    return not link.problem and link.send(a_pick(number))


def _strokes(firmware: str, folder: Path) -> None:
    """A stroke lasts as long as the machine moves, so what counts is the CPU time of the thread that drives it."""
    with ExitStack() as stack:
        bench = Bench(firmware, folder, lambda thing: stack.enter_context(closing(thing)))
        bench.ready()
        (driver,) = (thread for thread in threading.enumerate() if thread.name == "gcode")
        clock = time.pthread_getcpuclockid(driver.ident)
        before_s = time.clock_gettime(clock)
        for number in range(STROKES):
            assert bench.link.send(bench.pick(number, 1000))
            bench.until(lambda: bench.heard)
            assert bench.heard.pop().result == "picked"
        cpu_ms = 1000 * (time.clock_gettime(clock) - before_s) / STROKES
    print(f"{f'a whole pick in G-code, for {firmware}':60}{cpu_ms:8.2f} ms of CPU", flush=True)


def _readings(folder: Path) -> None:
    def weigh(number: int) -> None:
        weighbridge.publish("pickline/g/gate/reading", json.dumps({"id": number, "weight_t": 9, "volume_m3": 8}))
        assert b"decision" in answers.get(timeout=WAIT_S).payload

    Densities(counts_of(*pure_densities(50_000))).save(folder / "densities.json")
    answers = queue.Queue[object]()
    handlers = dict.fromkeys(("pickline/g/gate/available", "pickline/g/gate/decision"), answers.put)
    config = folder / "gate.toml"
    port = free_port()
    with closing(mosquitto(folder)) as broker:
        url = f"mqtt://127.0.0.1:{broker.port}"
        config.write_text(f'name = "g"\ndensities = "densities.json"\nbroker = "{url}"\nconsole.port = {port}')
        with (
            closing(Connection(Address.parse(url), handlers)) as weighbridge,
            closing(Server([*PICKLINE, "gate", "serve", config], port)),
        ):
            answers.get(timeout=WAIT_S)
            exchange("a reading and its decision, over MQTT, journalled", weigh)
