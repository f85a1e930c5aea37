"""Opens what a URL names. Each kind is imported only when it is used, as its libraries take time to load."""

import math
from typing import TYPE_CHECKING

from pickline_bridge.address import Address
from pickline_bridge.link import Encoder, Link, RunSignal

if TYPE_CHECKING:
    from pickline_bridge.gcode.machine import MachineLayout


def open_link(
    address: Address,
    line: str,
    picker: str,
    lanes: int = 0,
    machine: "MachineLayout | None" = None,
    room: float = math.inf,
) -> Link:
    """`lanes` are an ejector row's, `machine` is a G-code machine's, and `room` is the registers free for a PLC."""
    if address.scheme == "tcp":
        from pickline_bridge.tcp import TcpLink

        return TcpLink(address, lanes)
    if address.scheme == "opc.tcp":
        from pickline_bridge.opcua.link import OpcUaLink

        return OpcUaLink(address, line, picker)
    if address.scheme == "gcode":
        from pickline_bridge.gcode.link import GcodeLink

        assert machine
        return GcodeLink(address, machine)
    if address.scheme == "serial":
        from pickline_bridge.serial import SerialLink

        return SerialLink.shared(address, lanes)
    if address.scheme == "modbus":
        from pickline_bridge.modbus import ModbusLink

        return ModbusLink(address, lanes, room)
    from pickline_bridge.mqtt import MqttLink

    return MqttLink(address, line, picker)


def open_encoder(address: Address, bits: int) -> Encoder:
    """A serial port that is open already, for a picker or the run signal, is shared."""
    if address.scheme == "serial":
        from pickline_bridge.serial import SerialLink

        return SerialLink.shared(address, inputs_only=True)
    if address.scheme == "modbus":
        from pickline_bridge.modbus import ModbusEncoder

        return ModbusEncoder(address, bits)
    from pickline_bridge.mqtt import MqttEncoder

    return MqttEncoder(address)


def open_run_signal(address: Address) -> RunSignal:
    """A serial port that is open already, for a picker or the encoder, is shared."""
    if address.scheme == "serial":
        from pickline_bridge.serial import SerialRunSignal

        return SerialRunSignal(address)
    if address.scheme == "modbus":
        from pickline_bridge.modbus import ModbusRunSignal

        return ModbusRunSignal(address)
    from pickline_bridge.run_signal import MqttRunSignal

    return MqttRunSignal(address)
