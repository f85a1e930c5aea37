"""Against asyncua's own client. One server does for all, as it takes seconds to start."""

import subprocess
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from pickline.twin.broker import free_port
from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.fields import TEXT_FIELDS
from pickline_bridge.messages import Outcome
from tests.bridge.picks import a_complete_pick
from tests.support.peers import RUN_ID, eventually

sync = pytest.importorskip("asyncua.sync")
ua = pytest.importorskip("asyncua.ua")
policies = pytest.importorskip("asyncua.crypto.security_policies")
opcua_link = pytest.importorskip("pickline_bridge.opcua.link")
opcua_status = pytest.importorskip("pickline_bridge.opcua.status")

STATUS = {
    "event": "status",
    "armed": True,
    "held_by": None,
    "speed_mm_s": 400.0,
    "pieces": 9,
    "known_materials": ["brick", "tile"],
    "materials": {"brick": 9},
    "states": {"picked": 7, "skipped": 2},
    "skipped": {"pickers busy": 2},
    "alarms": {"camera": "No pictures arrive."},
}


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    """A status and a picker on one encrypted server with a login, and a way to make clients."""
    folder = tmp_path_factory.mktemp("opcua")
    key = folder / "key.pem"
    certificate = folder / "cert.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=URI:urn:pickline:line1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    url = f"opc.tcp://plc:secret@127.0.0.1:{free_port()}?cert_file={certificate}&key_file={key}"
    address = Address.parse(url)
    with ExitStack() as stack:

        def client(user="plc", password="secret", encrypted=True):
            made = sync.Client(str(address), timeout=30)
            stack.callback(made.disconnect)
            if user:
                made.set_user(user)
                made.set_password(password)
            if encrypted:
                made.set_security(policies.SecurityPolicyBasic256Sha256, str(certificate), str(key))
            made.connect()
            return made

        link = stack.enter_context(closing(opcua_link.OpcUaLink(address, "line1", "arm1")))
        status = stack.enter_context(closing(opcua_status.OpcUaStatus(address, "line1")))
        yield SimpleNamespace(url=url, link=link, status=status, client=client, plc=client())


def call(plc, method, *numbers):
    arguments = [ua.Variant(number, ua.VariantType.Int32) for number in numbers]
    return plc.get_node("ns=2;s=line1/Picker/arm1").call_method(f"2:{method}", *arguments)


def test_a_plc_calls_for_a_pick_gets_it_once_and_reports_it(line, monkeypatch):
    monkeypatch.setattr("pickline_bridge.outbox.HEARTBEAT_LOST_S", 60)
    line.link.beat(armed=True)
    call(line.plc, "Next", 5, 0)
    pick = a_complete_pick(7, 60_000, count=4_000_000_000)
    assert line.link.send(pick)
    outputs = line.plc.get_node("ns=2;s=line1/Picker/arm1/Next").get_child("0:OutputArguments").read_value()
    assert tuple(argument.Name for argument in outputs) == TEXT_FIELDS
    answer = dict(zip(TEXT_FIELDS, call(line.plc, "Next", 5, 0), strict=True))
    expected = {"kind": 1, "due_unix_ms": pick.due_unix_ms, "count": pick.count, "z": 0.1875, "vy": 0.5, "suction": 1}
    assert expected.items() <= answer.items()
    assert call(line.plc, "Next", 5, 0)[0] == 0
    call(line.plc, "Report", answer["number"], 0, 0)
    assert line.link.outcomes() == [Outcome(id=f"{RUN_ID}-7", result="picked", revision=0)]


@pytest.mark.parametrize("arguments", [("Next", 5, 9), ("Next", 5), ("Report", 1, 0, -1)])
def test_wrong_arguments_are_refused(line, arguments):
    with pytest.raises(ua.UaStatusCodeError, match="Argument"):
        call(line.plc, *arguments)


def test_scada_reads_the_status_and_cannot_change_it(line, monkeypatch):
    def node(path):
        return line.plc.get_node(f"ns=2;s=line1/{path}")

    monkeypatch.setattr(opcua_status, "STALE_AFTER_S", 60)
    assert node("Status/Live").read_value() is False
    line.status(STATUS)
    shown = {"Status/Live": True, "Status/Armed": True, "Status/HeldBy": "", "Status/SpeedMmS": 400}
    shown |= {"Counts/Picked": 7, "Counts/Missed": 0, "Materials/tile": 0, "SkipReasons/pickers busy": 2}
    shown |= {"Alarms/Count": 1, "Alarms/Text": "camera: No pictures arrive."}
    assert {path: node(path).read_value() for path in shown} == shown
    with pytest.raises(ua.UaStatusCodeError):
        node("Status/Armed").write_value(False)
    with pytest.raises(ua.UaStatusCodeError):
        line.plc.nodes.objects.add_folder(2, "mine")
    monkeypatch.setattr(opcua_status, "STALE_AFTER_S", 0.06)
    eventually(lambda: not node("Status/Live").read_value())


def test_an_alarm_is_an_event(line):
    events = []
    subscription = line.plc.create_subscription(20, SimpleNamespace(event_notification=events.append))
    subscription.subscribe_events()
    line.status({"event": "alarm", "source": "belt", "active": True, "message": "It slips."})
    event = eventually(lambda: events)[0]
    assert (event.SourceName, event.Message.Text, event.Severity) == ("belt", "It slips.", 700)
    subscription.delete()


@pytest.mark.parametrize("login", [{"user": None}, {"password": "wrong"}, {"user": "admin"}, {"encrypted": False}])
def test_a_client_without_the_login_or_the_encryption_is_refused(line, login):
    with pytest.raises(ua.UaError):
        line.client(**login)


def test_a_server_off_loopback_needs_a_login_and_one_port_has_one_login(line):
    with pytest.raises(ValueError, match="needs a user and a password"):
        Address.parse("opc.tcp://0.0.0.0:4840")
    with pytest.raises(LinkError, match="different logins"):
        opcua_link.OpcUaLink(Address.parse(line.url.replace("secret", "other")), "line1", "arm2")
