"""What the manual gives an integrator: the AsyncAPI document and the example robot."""

import json
import subprocess
import sys
import time
from pathlib import Path

import jsonschema
import yaml

from tests.support.peers import Client, pickline
from tests.support.rig import Rig

DOCS = Path(__file__).parents[2] / "docs"


def test_the_published_document_is_current():
    assert pickline("asyncapi").stdout == (DOCS / "asyncapi.yaml").read_text()


def test_the_example_robot_picks_by_an_mqtt_encoder_and_every_message_fits_the_document(tmp_path, broker, closed):
    url, listener, rig = f"mqtt://127.0.0.1:{broker.port}", closed(Client(broker.port)), closed(Rig(tmp_path))
    rig.config["picker"] = [{"name": "arm1", "url": url, "reach_mm": [900, 1500], "cycle_s": 0.1}]
    rig.config["encoder"] = {"url": f"{url}?topic=plant/encoder", "mm_per_count": 0.5}
    command = [sys.executable, DOCS / "examples/robot.py", "127.0.0.1", str(broker.port), "test", "arm1"]
    robot = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    rig.callback(robot.kill)
    rig.start()
    rig.alarm("belt", "encoder gives no count")
    while sum(outcome["result"] == "picked" for outcome in listener.objects("/outcome")) < 3:
        now_s = rig.scene.now_s()
        assert now_s < 40
        listener.publish(
            "plant/encoder", {"count": round(rig.truth.drive.travel_at(now_s) * 2), "clock_ms": now_s * 1000}
        )
        time.sleep(0.02)
    listener.publish("pickline/test/command", {"armed": False})
    rig.alarm("arming", "MQTT")
    picked = rig.stop()["states"]["picked"]
    robot.terminate()
    assert len(robot.communicate()[0].splitlines()) == picked

    channels, kinds = yaml.safe_load((DOCS / "asyncapi.yaml").read_text())["channels"], set()
    for message in list(listener.heard):
        kinds.add(kind := message.topic.rsplit("/", 1)[1])
        schema = channels[kind]["messages"][kind]["payload"]
        payload = message.payload.decode() if kind == "available" else json.loads(message.payload)
        jsonschema.validate(payload, schema, jsonschema.Draft7Validator)
        assert "properties" not in schema or payload.keys() <= schema["properties"].keys()
    assert kinds | {"cancel"} == channels.keys()
