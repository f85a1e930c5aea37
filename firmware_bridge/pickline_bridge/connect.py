"""Opens the link that a URL names."""

from pickline_bridge.address import Address
from pickline_bridge.link import Encoder, Link


def open_link(address: Address, line: str, picker: str, lanes: int = 0) -> Link:
    if address.scheme == "serial":
        from pickline_bridge.serial import SerialLink

        return SerialLink(address, lanes)
    if address.scheme == "modbus":
        from pickline_bridge.modbus import ModbusLink

        return ModbusLink(address, lanes)
    from pickline_bridge.mqtt import MqttLink

    return MqttLink(address, line, picker)


def open_encoder(address: Address, bits: int) -> Encoder:
    if address.scheme == "serial":
        from pickline_bridge.serial import SerialLink

        return SerialLink(address)
    if address.scheme == "modbus":
        from pickline_bridge.modbus import ModbusEncoder

        return ModbusEncoder(address, bits)
    from pickline_bridge.mqtt import MqttEncoder

    return MqttEncoder(address)
