"""Opens the pickers' links and the OPC UA server that a config names."""

import math
from contextlib import ExitStack, closing

from pickline.config.pickers import ArmConfig, EjectorConfig, PickerConfig
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.events.bus import Listener
from pickline_bridge.address import Address
from pickline_bridge.connect import open_link
from pickline_bridge.link import Link


def open_picker(picker: PickerConfig, config: Config) -> Link:
    machine = None
    if isinstance(picker, ArmConfig) and picker.gcode:
        from pickline.planning.gantry import machine_of

        machine = machine_of(picker.gcode)
        _check_calibrated(picker)
    elif isinstance(picker, ArmConfig) and picker.address.scheme in ("tcp", "opc.tcp"):
        _check_upright(picker)
    lanes = picker.lanes if isinstance(picker, EjectorConfig) else 0
    return open_link(picker.address, config.name, picker.name, lanes, machine, _free_registers(picker.address, config))


def open_opcua_status(stack: ExitStack, config: Config) -> list[Listener]:
    """The status is on the first OPC UA picker's server, unless it has one of its own. It closes with `stack`."""
    urls = [picker.url for picker in config.picker if picker.address.scheme == "opc.tcp"]
    url = config.opcua.url or next(iter(urls), None)
    if url is None:
        return []
    from pickline_bridge.opcua.status import OpcUaStatus

    return [stack.enter_context(closing(OpcUaStatus(Address.parse(url), config.name)))]


def _free_registers(address: Address, config: Config) -> float:
    """From a picker's first register to the next holding register that the config names on the same PLC."""
    others = [picker.address for picker in config.picker]
    if config.encoder and config.encoder.address.options.get("table") != "input":
        others.append(config.encoder.address)
    distances = [other.register - address.register for other in others if other.device == address.device]
    return min((distance for distance in distances if distance > 0), default=math.inf)


def _check_upright(arm: ArmConfig) -> None:
    """These links always carry a grasp point and an approach point."""
    frame = arm.robot_frame
    if frame and frame.up is None:
        raise PicklineError(
            f"The z of {arm.name}'s frame does not point away from the belt, so it can be given no heights.\n"
            "Run `pickline calibrate` again, with the touches in a user frame whose z points up."
        )


def _check_calibrated(arm: ArmConfig) -> None:
    frame = arm.robot_frame
    if frame is None or frame.up is None:
        raise PicklineError(
            f"{arm.name} has no frame with the belt under it, so pickline cannot tell it where to go.\n"
            "Run `pickline calibrate`, and give the machine's X, Y and Z where its gripper touches the marks."
        )
