"""The twin's pickers, one for each kind of link."""

import os
import tty
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from pickline.config.pickers import ArmConfig
from pickline.errors import PicklineError
from pickline.twin.broker import embedded_broker, free_port
from pickline.twin.gantry import layout
from pickline.twin.gantry.grbl import SimulatedGrbl
from pickline.twin.gantry.marlin import SimulatedMarlin
from pickline.twin.gantry.picker import SimulatedGantry
from pickline.twin.picker import SimulatedPicker
from pickline.twin.truth import Truth
from pickline_bridge.address import Address, hide_secrets
from pickline_bridge.link import PickerEnd
from pickline_bridge.mqtt import MqttPickerEnd
from pickline_bridge.serial import SerialPickerEnd
from pickline_bridge.tcp import TcpPickerEnd

REACH_MM = 600
CYCLE_S = 0.5
FIRMWARES = {"gcode": "grbl", "grbl": "grbl", "marlin": "marlin"}


@dataclass(frozen=True, slots=True)
class StandIns:
    """A factory of simulated pickers for one line. They close with `stack`."""

    stack: ExitStack
    line: str
    bins: Sequence[int]
    belt_width_mm: float
    truth: Truth
    clock: Callable[[], float]

    def add(self, link: str, name: str, start_mm: float) -> tuple[ArmConfig, SimulatedPicker | SimulatedGantry]:
        """A picker whose reach begins at `start_mm` or after. `link` is a kind of link, or a broker's URL."""
        if link in FIRMWARES:
            return self._gantry(FIRMWARES[link], name, start_mm)
        url, end = self._open_end(link, name)
        arm = ArmConfig(name=name, url=url, reach_mm=(start_mm, start_mm + REACH_MM), cycle_s=CYCLE_S)
        return arm, self.stack.enter_context(closing(SimulatedPicker(arm, end, self.truth, self.clock)))

    def _gantry(self, firmware: str, name: str, start_mm: float) -> tuple[ArmConfig, SimulatedGantry]:
        descriptor, path = self._open_pty()
        top_speed_mm_s = max(speed for _, speed in self.truth.drive.points)
        url = f"gcode://{path}?firmware={firmware}"
        arm = layout.gantry_config(name, url, start_mm, self.bins, self.belt_width_mm, top_speed_mm_s)
        settings = layout.settings_for(self.belt_width_mm)
        controller = SimulatedGrbl(settings) if firmware == "grbl" else SimulatedMarlin(settings)
        gantry = SimulatedGantry(arm, controller, descriptor, self.truth, self.clock)
        return arm, self.stack.enter_context(closing(gantry))

    def _open_end(self, link: str, picker: str) -> tuple[str, PickerEnd]:
        if link == "serial":
            descriptor, path = self._open_pty()
            return f"serial://{path}", SerialPickerEnd(descriptor)
        if link == "modbus":
            from pickline_bridge.plc import ModbusPickerEnd

            port = free_port()
            return f"modbus://127.0.0.1:{port}", ModbusPickerEnd(port, complete_picks=True)
        if link == "tcp":
            url = f"tcp://127.0.0.1:{free_port()}"
            return url, TcpPickerEnd(Address.parse(url))
        if link == "opcua":
            from pickline_bridge.opcua.link import OpcUaPickerEnd

            url = f"opc.tcp://127.0.0.1:{free_port()}"
            return url, OpcUaPickerEnd(Address.parse(url), self.line, picker)
        url = self.stack.enter_context(embedded_broker()) if link == "mqtt" else link
        return url, MqttPickerEnd(_broker_at(url), self.line, picker)

    def _open_pty(self) -> tuple[int, str]:
        """The controller's side, and the path of the daemon's."""
        controller, port = os.openpty()
        self.stack.callback(os.close, controller)
        self.stack.callback(os.close, port)
        tty.setraw(port)
        return controller, os.ttyname(port)


def _broker_at(url: str) -> Address:
    try:
        address = Address.parse(url)
    except ValueError:
        address = None
    if address is None or not address.is_broker:
        raise PicklineError(
            f"--picker is {hide_secrets(url)}. Give mqtt, serial, modbus, tcp, opcua, gcode, marlin or a broker's URL."
        )
    return address
