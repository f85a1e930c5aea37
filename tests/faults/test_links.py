"""A real Mosquitto, the real firmware and a Modbus server fail under a running line."""

import os
import random
import signal
import time

from pickline.twin.broker import free_port
from pickline_bridge.framing import Packet
from pickline_bridge.plc import ModbusPickerEnd
from tests.support.peers import Client, eventually, pickline


def test_a_broker_that_is_frozen_and_then_killed_for_5_s(with_arm, broker):
    rig = with_arm
    rig.start()
    rig.picks_again()
    broker.process.send_signal(signal.SIGSTOP)
    time.sleep(5)
    broker.process.send_signal(signal.SIGCONT)
    rig.alarm("picker picker1", "stopped answering")
    rig.picks_again()
    broker.close()
    time.sleep(5)
    broker.start()
    rig.alarm("picker picker1", "connection to the broker")
    rig.picks_again()
    assert rig.audit()["skipped"]["picker not ready"] > 5


def test_a_controller_that_reboots_is_unplugged_starts_deaf_and_sends_garbage(rig, firmware):
    rig.add_board(firmware)
    board = rig.board
    noise = random.Random(1)
    rig.start()
    rig.picks_again()
    board.power_off()
    board.power_on()
    rig.alarm("picker row", "has restarted")
    rig.picks_again()
    board.close()
    rig.alarm("picker row", "unplugged")
    board.port.plug_in()
    board.power_on(deaf_s=2)
    rig.alarm("picker row", "is silent")
    rig.picks_again()
    board.power_off()
    for _ in range(150):
        os.write(board.port.controller, noise.randbytes(30) + Packet(2, 0, noise.randbytes(15)).framed()[:12])
        time.sleep(0.01)
    rig.alarm("picker row", "sends garbage")
    board.power_on()
    rig.picks_again()
    rig.audit()
    assert any("encoder gives no count" in alarm["message"] for alarm in rig.events("alarm"))


def test_a_stop_holds_through_a_restart_until_a_person_arms_the_line(rig, firmware):
    rig.add_board(firmware)
    rig.start()
    rig.picks_again()
    rig.board.stop_input(True)
    time.sleep(0.05)
    stopped_s = rig.scene.now_s()
    rig.board.stop_input(False)
    rig.alarm("arming", "the stop input of row")
    rig.process.kill()
    rig.process.wait()
    rig.start()
    rig.expect("passed", reason="disarmed")
    assert [change for change in rig.board.changes() if change[0] > stopped_s and change[2]] == []
    assert pickline("arm", rig.file).returncode == 0
    rig.picks_again()
    rig.audit()


def test_a_plc_with_the_encoder_goes_away_and_comes_back(rig, closed):
    port = free_port()

    def plc():
        return ModbusPickerEnd(port, count=lambda: round(rig.truth.drive.travel_at(rig.scene.now_s()) * -20) + 40_000)

    first = plc()
    rig.add_picker(f"modbus://127.0.0.1:{port}", first)
    rig.config["encoder"] = {"url": f"modbus://127.0.0.1:{port}?register=61", "mm_per_count": -0.05, "bits": 16}
    rig.start()
    rig.picks_again()
    first.close()
    rig.alarm("picker picker1", "does not answer")
    keys = rig.config["picker"].pop()
    rig.add_picker(keys["url"], plc())
    rig.picks_again()
    rig.audit()
    assert all(0 <= pick["count"] < 2**16 for pick in rig.events("pick"))


def test_commands_over_mqtt_work_where_the_config_allows_them(with_arm, broker, closed):
    rig = with_arm
    topic = "pickline/test/command"
    rig.config["recipes"] = {"clean": {"brick": {"keep": True}, "*": {"bin": 9}}}
    operator = closed(Client(broker.port))
    operator.publish(topic, {"armed": False, "recipe": "clean"}, retain=True)
    rig.start()
    rig.picks_again()
    for command in ({"recipe": "clean"}, {"armed": False, "by": "hmi"}, {"armed": True}):
        operator.publish(topic, command)
    rig.expect("passed", reason="disarmed")
    assert rig.stop().items() >= {"armed": False, "recipe": "default"}.items()

    rig.config["feed"] = {"allow": ["arm", "recipe"]}
    rig.start()
    assert rig.expect("switch").items() >= {"armed": False, "recipe": "default"}.items()
    for command in ({"armed": "yes"}, {"armed": True, "expires_unix_ms": 1}, {"armed": True, "recipe": "typo"}):
        operator.publish(topic, command)
    operator.publish(topic, {"armed": True, "recipe": "clean"})
    assert [rig.expect("switch")["recipe"] for _ in range(2)] == ["clean", "clean"]
    assert rig.expect("pick", material="tile")["bin"] == 9
    rig.expect("passed", material="brick", result="not_wanted")
    assert eventually(lambda: operator.objects("/status")[-1]["recipe"] == "clean")
    assert pickline("recipe", rig.file).stdout == "  default\n* clean\n"
    rig.audit()
