"""A robot for pickline: python robot.py HOST PORT LINE PICKER. Put your own moves in place of the print."""

import json
import sys
import time

from paho.mqtt import client as mqtt

root, queued, revisions, told_ms = f"pickline/{sys.argv[3]}/picker/{sys.argv[4]}", {}, {}, 0.0
client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, userdata=(inbox := []))
client.on_connect = lambda *_: client.subscribe([(f"{root}/pick", 0), (f"{root}/cancel", 1)])
client.on_message = lambda _client, inbox, message: inbox.append(json.loads(message.payload))
client.connect(sys.argv[1], int(sys.argv[2]))
while client.loop(0.005) == mqtt.MQTT_ERR_SUCCESS:  # it ends when the broker goes, so have it restarted
    now_ms = time.time() * 1000
    while inbox and (task := inbox.pop(0)):
        known = "due_unix_ms" in task or task["id"] in revisions  # never answer a cancel for an unknown piece
        if known and task["revision"] > revisions.get(task["id"], -1):  # the highest revision wins
            queued[task["id"]], revisions[task["id"]] = task, task["revision"]
    for task in [each for each in queued.values() if each.get("due_unix_ms", 0) <= now_ms]:
        result = "cancelled" if "reason" in task else "late" if now_ms > task["expires_unix_ms"] else "picked"
        if result == "picked":
            print(f"{task['material']} from ({task['x_mm']}, {task['y_mm']}) to bin {task['bin']}", flush=True)
            revisions[task["id"]] = float("inf")  # never grasp it again
        outcome = {"id": task["id"], "result": result, "revision": queued.pop(task["id"])["revision"]}
        client.publish(f"{root}/outcome", json.dumps(outcome), qos=1)
    if now_ms - told_ms > 500:
        client.publish(f"{root}/state", json.dumps({"ready": True, "unix_ms": (told_ms := now_ms)}))
        revisions = dict(list(revisions.items())[-1000:])
