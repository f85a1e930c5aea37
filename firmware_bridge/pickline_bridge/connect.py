"""Opens the link that a URL names."""

from pickline_bridge.address import Address
from pickline_bridge.link import Link


def open_link(address: Address, line: str, picker: str) -> Link:
    if address.scheme == "serial":
        from pickline_bridge.serial import SerialLink

        return SerialLink(address)
    from pickline_bridge.mqtt import MqttLink

    return MqttLink(address, line, picker)
