"""The checks of a line's links. A picker is told that the line is disarmed, and nothing else. No machine moves."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from pickline.config.belt import EncoderConfig
from pickline.config.pickers import ArmConfig, PickerConfig
from pickline.config.schema import Config
from pickline.daemon.links import open_picker
from pickline.doctor.finding import Finding
from pickline.planning.gantry import timing_needed
from pickline_bridge.address import Address
from pickline_bridge.broker import Connection
from pickline_bridge.connect import open_encoder, open_run_signal
from pickline_bridge.gcode.firmware import STARTUP_S
from pickline_bridge.gcode.link import GcodeLink
from pickline_bridge.gcode.stroke import UnreachableError
from pickline_bridge.modbus import ModbusLink
from pickline_bridge.mqtt import MqttLink, hears_a_daemon
from pickline_bridge.outbox import Outbox

ANSWER_S = 3.5
"""An Arduino takes two seconds to start when its port opens."""
STATES_S = 2.2
"""A robot that publishes its state every second has by then said whether it hears the heartbeat."""


def check_picker(picker: PickerConfig, config: Config, speed_mm_s: Callable[[], float]) -> Iterator[Finding]:
    name = f"picker {picker.name}"
    address = picker.address
    if address.is_broker and hears_a_daemon(address, config.name, picker.name):
        yield Finding(name, "failed", "another pickline sends to it", "Stop that, or give each line a name of its own.")
        return
    with closing(open_picker(picker, config)) as link:
        if isinstance(link, MqttLink):
            _send_heartbeats(link)
        else:
            _wait_for(lambda: not link.problem, STARTUP_S if isinstance(link, GcodeLink) else 0)
        problem = link.problem
        if isinstance(link, Outbox) and not link.has_been_asked and problem:
            yield Finding(name, "warning", f"pickline listens at {address}, but no picker has asked", problem)
        elif problem:
            yield Finding.of_error(name, problem)
        elif isinstance(link, MqttLink):
            yield _mqtt_finding(name, link, picker)
        elif isinstance(link, GcodeLink) and isinstance(picker, ArmConfig):
            yield _gantry_finding(name, link, picker, config.belt.width_mm, speed_mm_s())
        elif isinstance(link, ModbusLink):
            requests = "one request a command" if link.combines_requests else "two requests a command (no function 23)"
            yield Finding(name, "ok", f"{address}; {requests}")
        else:
            yield Finding(name, "ok", f"{address}; it is ready")


def check_frames(config: Config) -> Iterator[Finding]:
    """Seen from the camera, the belt's x and y tell which way is up. A robot's axes are right-handed."""
    corners = np.array(config.belt.corners_px)
    along = corners[3] - corners[0]
    across = corners[1] - corners[0]
    clockwise = along[0] * across[1] > along[1] * across[0]
    for arm in config.picker:
        if not isinstance(arm, ArmConfig) or arm.gcode or not arm.robot_frame:
            continue
        name = f"frame {arm.name}"
        z_axis = "up" if arm.robot_frame.mirrored == clockwise else "down"
        if arm.robot_frame.up is None:
            remedy = "Calibrate it in a user frame whose z points up. Until then its pose has no grasp or approach."
            yield Finding(name, "warning", "its z does not point away from the belt", remedy)
        elif z_axis != arm.z_axis and "z_axis" not in arm.model_fields_set:
            remedy = 'If it hangs from the ceiling, set z_axis = "down". If the picture is mirrored, set z_axis = "up".'
            yield Finding(name, "warning", "its z seems to point down, so heights would lead into the belt", remedy)
        else:
            yield Finding(name, "ok", f"its z points {arm.z_axis}")


def check_encoder(config: EncoderConfig) -> Iterator[Finding]:
    with closing(open_encoder(config.address, config.bits)) as encoder:
        if not _wait_for(lambda: bool(encoder.readings())):
            remedy = "Check encoder.url, and that something sends the count there."
            yield Finding("encoder", "failed", encoder.outage or "it gives no count", remedy)
        elif encoder.stopped:
            remedy = "Release the stop. On a controller with no stop button, join D4 to ground."
            yield Finding("encoder", "failed", "its stop input is active, and disarms the line", remedy)
        else:
            yield Finding("encoder", "ok", "it gives its count")


def check_run_signal(address: Address) -> Iterator[Finding]:
    with closing(open_run_signal(address)) as signal:
        if _wait_for(lambda: signal.running is not None):
            yield Finding("run signal", "ok", f"the drive {'runs' if signal.running else 'stands still'}")
        else:
            yield Finding.of_error("run signal", signal.outage)


def check_feed(url: str) -> Iterator[Finding]:
    address = Address.parse(url)
    Connection(address, {}).close()
    yield Finding("feed", "ok", str(address))


def check_opcua(url: str, line: str) -> Iterator[Finding]:
    from pickline_bridge.opcua.status import OpcUaStatus

    address = Address.parse(url)
    OpcUaStatus(address, line).close()
    yield Finding("opcua", "ok", f"pickline can listen at {address}")


def _send_heartbeats(link: MqttLink) -> None:
    enough_s = time.monotonic() + STATES_S

    def settled() -> bool:
        link.beat(armed=False)
        return time.monotonic() > enough_s and not link.problem

    _wait_for(settled)


def _mqtt_finding(name: str, link: MqttLink, picker: PickerConfig) -> Finding:
    address = picker.address
    if link.publishes_state:
        return Finding(name, "ok", f"{address} passes messages there and back; the robot is ready")
    if not picker.reports_outcomes:
        return Finding(name, "ok", f"{address} passes the heartbeat on")
    remedy = (
        "Start the robot, and check in the broker's ACL that it may write its state and that this login may read it. "
        "Until then its stop is not heard. For a picker that only listens, set reports_outcomes = false."
    )
    return Finding(name, "warning", f"{address} passes the heartbeat on, but no robot's state is heard", remedy)


def _gantry_finding(name: str, link: GcodeLink, arm: ArmConfig, belt_width_mm: float, speed_mm_s: float) -> Finding:
    assert link.limits
    if not speed_mm_s:
        detail = f"{arm.address} answers, but the belt's speed is not known"
        return Finding(name, "warning", detail, "Run the belt, so that its lead time and its cycle can be checked.")
    try:
        lead_s, cycle_s = timing_needed(arm, link.limits, belt_width_mm, speed_mm_s)
    except UnreachableError as error:
        return Finding.of_error(name, f"At {speed_mm_s:.0f} mm/s, {error}.")
    lead_ms = math.ceil(lead_s * 1000)
    cycle_s = math.ceil(cycle_s * 100) / 100
    detail = f"{arm.address}; at {speed_mm_s:.0f} mm/s it needs lead_ms = {lead_ms} and cycle_s = {cycle_s:g}"
    in_time = arm.lead_ms >= lead_ms and arm.cycle_s + max(arm.travel_s.values(), default=0) >= cycle_s
    return Finding.of(name, in_time, detail, "Set those or more, or it will answer picks with `late`.", serious=False)


def _wait_for(condition: Callable[[], bool], more_s: float = 0) -> bool:
    deadline_s = time.monotonic() + ANSWER_S + more_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.05)
    return True
