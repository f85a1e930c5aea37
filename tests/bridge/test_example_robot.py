"""docs/examples/robot.py, as a process of its own, against a real Mosquitto."""

import subprocess
import sys
from pathlib import Path

from pickline_bridge.address import Address
from pickline_bridge.messages import Pose
from pickline_bridge.mqtt import MqttLink
from tests.bridge.picks import a_complete_pick
from tests.support.peers import Client, eventually

EXAMPLE = Path(__file__).parents[2] / "docs/examples/robot.py"


def test_it_obeys_the_heartbeat_and_picks_again_after_the_broker_restarts(broker, closed):
    link = closed(MqttLink(Address.parse(f"mqtt://127.0.0.1:{broker.port}"), "line1", "arm1"))
    numbers = iter(range(1000))

    def result_of_a_pick(due_in_ms, beating=True, **changed):
        eventually(lambda: link.beat(armed=True) or (link.publishes_state and not link.problem))
        assert link.send(a_complete_pick(next(numbers), due_in_ms).model_copy(update=changed))
        return eventually(lambda: (beating and link.beat(armed=True)) or link.outcomes())[0].result

    command = [sys.executable, EXAMPLE, "127.0.0.1", str(broker.port), "line1", "arm1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as robot:
        try:
            eventually(lambda: result_of_a_pick(200) == "picked")
            assert result_of_a_pick(60_000, beating=False) == "cancelled"
            assert result_of_a_pick(1000, pose=Pose(x=0.4, y=0, z=0.3, angle_deg=0)) == "cancelled"
            broker.close()
            eventually(lambda: link.problem)
            broker.start()
            listener = closed(Client(broker.port))
            eventually(lambda: listener.texts("/state"))
            eventually(lambda: result_of_a_pick(200) == "picked")
        finally:
            robot.kill()
