"""A robot for pickline, over MQTT. Copy it, and put your robot's own calls in the four functions at the top.

    pip install paho-mqtt
    python robot.py HOST PORT LINE PICKER
    python robot.py 127.0.0.1 1883 line1 arm1

For a broker with logins, set MQTT_USER and MQTT_PASSWORD. This computer's clock must agree with pickline's: use NTP.
"""

import json
import math
import os
import queue
import socket
import sys
import threading
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt import client as mqtt

DESCENT_MS = 80  # from the approach point down to the piece. The config's lead_ms must cover this and the way there.
HEARTBEAT_LOST_MS = 1000
REMEMBERED = 1000

Message = dict[str, Any]
Point = list[float]


# ---- Your robot. Places are in its own frame if it is calibrated, and otherwise in the belt's millimetres. ----


def move_to(point: Point, angle_deg: float, opening_mm: float) -> None:
    """Go there, turn the wrist and open the jaws. Return on arrival."""


def descend_and_grip(point: Point, velocity: Point, arrive_ms: float) -> bool:
    """Be at `point` at that time, moving at the belt's `velocity`, and grip while you move on with it.

    On most robots: start conveyor tracking, then move straight down. Return whether the piece is held.
    """
    time.sleep(max(arrive_ms - now_ms(), 0) / 1000)
    return True


def put_in_bin(pick: Message) -> None:
    """Rise to the approach height, stop tracking, go to the bin and let go."""
    print(f"{pick['material']} from ({pick['x_mm']}, {pick['y_mm']}) to bin {pick['bin']}", flush=True)


def stop_input_is_active() -> bool:
    """True disarms the whole line, until a person arms it again."""
    return False


# ---- How to meet a moving piece. ----


def now_ms() -> float:
    return time.time() * 1000


def places_of(pick: Message) -> Message:
    """The grasp point and the approach point over it, both at the due time, with the belt's velocity and the angle."""
    if "pose" in pick:
        return pick["pose"]
    return {
        "grasp": [pick["x_mm"], pick["y_mm"], pick.get("grasp_height_mm", 0)],
        "approach": [pick["x_mm"], pick["y_mm"], pick["approach_height_mm"]],
        "velocity": [pick["speed_mm_s"], 0, 0],
        "angle_deg": pick["angle_deg"],
    }


def waiting_point(places: Message) -> Point:
    """The piece moves on while the gripper comes down, so the gripper waits that far upstream."""
    pairs = zip(places["approach"], places["velocity"], strict=True)
    return [place - speed * DESCENT_MS / 1000 for place, speed in pairs]


# ---- The rules of a picker. ----


@dataclass
class Robot:
    """All that the program remembers."""

    client: mqtt.Client
    topic: str
    inbox: queue.Queue[tuple[str, Message]] = field(default_factory=queue.Queue)
    picks: dict[str, Message] = field(default_factory=dict)
    revisions: dict[str, float] = field(default_factory=dict)
    heartbeat_ms: float = 0
    armed: bool = False


def hears_heartbeat(robot: Robot) -> bool:
    return now_ms() - robot.heartbeat_ms < HEARTBEAT_LOST_MS


def answer(robot: Robot, command: Message, result: str) -> None:
    robot.picks.pop(command["id"], None)
    outcome = {"id": command["id"], "result": result, "revision": command["revision"]}
    robot.client.publish(f"{robot.topic}/outcome", json.dumps(outcome), qos=1)


def take_command(robot: Robot, kind: str, command: Message) -> None:
    known = robot.revisions.get(command["id"])
    if known is None and kind == "cancel":
        return  # this robot may have grasped the piece before a restart, so it must not say `cancelled`
    if known is not None and command["revision"] <= known:
        return  # the highest revision wins
    robot.revisions[command["id"]] = command["revision"]
    if len(robot.revisions) > REMEMBERED:
        del robot.revisions[next(iter(robot.revisions))]
    if kind == "cancel":
        answer(robot, command, "cancelled")
    else:
        robot.picks[command["id"]] = command


def read_inbox(robot: Robot) -> None:
    """Takes what has come, and drops every pick if the line is disarmed or has fallen silent."""
    time.sleep(0.002)
    while not robot.inbox.empty():
        take_command(robot, *robot.inbox.get())
    if not (robot.armed and hears_heartbeat(robot)) or stop_input_is_active():
        for pick in list(robot.picks.values()):
            answer(robot, pick, "cancelled")


def carry_out(robot: Robot, pick: Message) -> None:
    if "pose" in pick and "grasp" not in pick["pose"]:
        print("The pose has no heights. Calibrate in a frame whose z points away from the belt.", file=sys.stderr)
        answer(robot, pick, "cancelled")
        return
    places = places_of(pick)
    move_to(waiting_point(places), places["angle_deg"], pick["opening_mm"])
    read_inbox(robot)
    while robot.picks.get(pick["id"]) is pick and now_ms() < pick["due_unix_ms"] - DESCENT_MS:
        read_inbox(robot)
    if robot.picks.get(pick["id"]) is not pick:
        return  # it was corrected or cancelled meanwhile
    if now_ms() + DESCENT_MS > pick["expires_unix_ms"]:
        answer(robot, pick, "late")
        return
    robot.revisions[pick["id"]] = math.inf  # never go for this piece again
    held = descend_and_grip(places["grasp"], places["velocity"], pick["due_unix_ms"])
    answer(robot, pick, "picked" if held else "missed")
    put_in_bin(pick)


# ---- The connection. paho's thread calls the first two functions, and reconnects by itself. ----


def on_connect(client: mqtt.Client, robot: Robot, flags: Any, reason: Any, properties: Any) -> None:
    print(f"The broker says: {reason}", file=sys.stderr)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe([(f"{robot.topic}/pick", 0), (f"{robot.topic}/cancel", 1), (f"{robot.topic}/heartbeat", 0)])


def on_message(client: mqtt.Client, robot: Robot, message: mqtt.MQTTMessage) -> None:
    kind = message.topic.rpartition("/")[2]
    try:
        content = json.loads(message.payload)
        if message.retain:
            return
        if kind == "heartbeat":
            robot.armed = content["armed"]
            robot.heartbeat_ms = content["unix_ms"]  # not the time of arrival, which an outage can put off
        elif {"id", "revision"} <= set(content):
            robot.inbox.put((kind, content))
    except (ValueError, KeyError, TypeError):
        print(f"Ignored a message on {message.topic}", file=sys.stderr)


def publish_states(robot: Robot) -> None:
    """On a thread of its own, so that pickline hears of a stop in the middle of a move."""
    sender = uuid.uuid4().hex
    while True:
        stopped = stop_input_is_active()
        state = {"ready": not stopped, "stopped": stopped, "unix_ms": now_ms()}
        state |= {"sender": sender, "hears_heartbeat": hears_heartbeat(robot)}
        robot.client.publish(f"{robot.topic}/state", json.dumps(state))
        time.sleep(0.1)


def connect(host: str, port: int, line: str, picker: str) -> Robot:
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    robot = Robot(client, f"pickline/{line}/picker/{picker}")
    client.user_data_set(robot)
    client.on_connect = on_connect
    client.on_message = on_message
    if "MQTT_USER" in os.environ:
        client.username_pw_set(os.environ["MQTT_USER"], os.environ.get("MQTT_PASSWORD"))
    client.will_set(f"{robot.topic}/state", json.dumps({"ready": False}), qos=1)
    client.reconnect_delay_set(1, 2)
    client.connect_async(host, port, keepalive=3)
    client.loop_start()
    threading.Thread(target=publish_states, args=(robot,), daemon=True).start()
    return robot


def main() -> None:
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    robot = connect(sys.argv[1], int(sys.argv[2]), sys.argv[3], sys.argv[4])
    while True:
        read_inbox(robot)
        if robot.picks:
            carry_out(robot, min(robot.picks.values(), key=lambda pick: pick["due_unix_ms"]))


if __name__ == "__main__":
    main()
