"""Each ticket is charged once, through repeats, corrections and voidings."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pickline.errors import PicklineError
from pickline.gate.config import GateConfig
from pickline.gate.journal import GateJournal
from pickline.gate.readings import TicketChange, TicketCorrection, Weighing
from pickline.gate.tickets import TicketConflictError, Tickets, UnknownTicketError
from tests.config.test_schema import ROOT

LOAD = {"id": "H1", "truck": "AB 12", "in_kg": 21_100, "out_kg": 12_200, "volume_m3": 10}
LIGHT = {"id": "H1", "weight_t": 2.4, "volume_m3": 10}


@pytest.fixture
def tickets(tmp_path, densities, closed):
    config = GateConfig(name="g", densities=str(densities), tariff=str(ROOT / "deploy/gate/hong-kong.toml"))
    return Tickets(config, closed(GateJournal(tmp_path)))


def send(tickets, reading, **changed):
    return tickets.answer(Weighing(**reading | changed))


def listed(tickets, search="", count=50):
    with tickets.journal.reading() as tables:
        return tables.latest(count, search)


def charges(tickets):
    return [(each["id"], each["fee"]) for each in listed(tickets)]


def trail(tickets, ticket_id):
    with tickets.journal.reading() as tables:
        return tables.trail(tables.find(ticket_id))


@pytest.mark.parametrize("typed", ["2,4", "2.4", " 2,400 ", "2.4 t", 2.4])
def test_a_weight_is_read_as_it_was_meant(tickets, typed):
    decision = send(tickets, LIGHT, weight_t=typed).decision
    assert (decision["weight_t"], decision["fee"]) == (2.4, 480)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"weight_t": 0}, "the net weight is 0 t, but must be above 0 and at most 100 t"),
        ({"weight_t": "2,4,"}, "the net weight is '2,4,', which is not a number"),
        ({"weight_t": "2 4"}, "not a number"),
        ({"weight_t": 123.456}, "the net weight is 123.456 t"),
        ({"volume_m3": -1}, "the volume is -1 m³"),
        ({"in_t": 12, "out_t": 9}, "the net weight is 2.4 t, but gross less tare is 3 t"),
    ],
)
def test_a_wrong_figure_is_named_in_plain_words_and_not_charged(tickets, changed, message):
    with pytest.raises(PicklineError, match=message):
        send(tickets, LIGHT, **changed)
    assert charges(tickets) == []


@pytest.mark.parametrize(
    "again",
    [
        LOAD,
        LOAD | {"id": " h1 ", "truck": "ab-12"},
        {"id": "H1", "weight_t": "8,9", "volume_m3": "10"},
        {"id": "H1", "truck": "AB12", "weight_kg": 8900, "volume_m3": 10},
    ],
)
def test_the_same_load_in_other_words_gets_its_first_answer(tickets, again):
    first = send(tickets, LOAD)
    send(tickets, LIGHT, id="H2")
    second = send(tickets, again)
    assert (first.repeated, second.repeated, second.decision) == (False, True, first.decision)
    assert charges(tickets) == [("H2", 480), ("H1", 1557.5)]


@pytest.mark.parametrize("changed", [{"in_kg": 21_101}, {"volume_m3": 10.1}, {"truck": "CD 34"}])
def test_another_load_under_the_same_ticket_is_refused(tickets, changed):
    send(tickets, LOAD)
    with pytest.raises(TicketConflictError, match=r"already judged, with other figures: 8\.9 t in 10 m³"):
        send(tickets, LOAD, id="h1", **changed)


def test_a_correction_replaces_the_charge_and_a_late_repeat_does_not_undo_it(tickets):
    first = send(tickets, LOAD).decision
    correction = TicketCorrection(**LIGHT | {"id": "h1"}, reason="wrong tare", by="office", revision=0)
    corrected = tickets.correct(correction, "127.0.0.1").decision
    assert (corrected["decision"], corrected["revision"], corrected["unix_ms"]) == ("reject", 1, first["unix_ms"])
    assert corrected["truck"] == "AB 12"
    assert tickets.correct(correction).repeated
    assert send(tickets, LOAD).decision == corrected
    assert charges(tickets) == [("H1", 480)]
    (change,) = trail(tickets, "H1")
    assert [change[name] for name in ("action", "reason", "by")] == ["corrected", "wrong tare", "office"]
    assert (change["answer_before"], change["reading_before"]["in_kg"]) == (first, 21_100)


def test_putting_the_truck_right_keeps_the_fee_after_the_tariff_has_changed(tickets, densities):
    send(tickets, LOAD)
    without_tariff = Tickets(GateConfig(name="g", densities=str(densities)), tickets.journal)
    without_tariff.correct(TicketCorrection(**LOAD | {"truck": "CD 34"}, reason="misread"))
    assert [each["fee"] for each in listed(tickets, "cd34")] == [1557.5]
    assert listed(tickets, "ab12") == []


def test_a_correction_cannot_get_round_what_the_photo_showed(tickets, densities, drawn_photos):
    inspecting = Tickets(GateConfig(name="g", densities=str(densities), model="segmenter"), tickets.journal)
    photo = (drawn_photos / "valid/100.jpg").read_bytes()
    assert inspecting.answer(Weighing(**LIGHT).model_copy(update={"photo": photo})).decision["decision"] == "inspect"
    assert (
        inspecting.correct(TicketCorrection(**LIGHT | {"weight_t": 2.5}, reason="r")).decision["decision"] == "inspect"
    )
    for weight_t, decision in ((2.5, "inspect"), (15, "accept")):
        correction = TicketCorrection(**LIGHT | {"weight_t": weight_t}, reason="r")
        assert inspecting.correct(correction).decision["decision"] == decision


def test_a_voided_ticket_is_not_charged_until_a_correction_restores_it(tickets):
    send(tickets, LOAD)
    voided = tickets.void(TicketChange(id="h1", reason="turned away")).decision
    assert [voided[name] for name in ("decision", "accept", "fee", "destination")] == ["void", False, None, None]
    assert tickets.void(TicketChange(id="H1", reason="again")).repeated
    assert send(tickets, LOAD).decision == voided
    tickets.correct(TicketCorrection(**LOAD, reason="it came back"))
    assert charges(tickets) == [("H1", 1557.5)]
    assert [change["action"] for change in trail(tickets, "H1")] == ["voided", "corrected"]


def test_a_mistyped_number_once_voided_is_free_for_its_own_load(tickets):
    send(tickets, LOAD)
    tickets.void(TicketChange(id="H1", reason="it was H7"))
    send(tickets, LOAD, id="H7")
    send(tickets, LIGHT)
    assert charges(tickets) == [("H1", 480), ("H7", 1557.5)]
    assert [change["action"] for change in trail(tickets, "H1")] == ["voided", "used again"]
    with pytest.raises(TicketConflictError):
        send(tickets, LOAD)


def test_a_late_repeat_of_a_voided_load_is_not_charged_after_its_number_was_used_and_voided_again(tickets):
    for reading in (LOAD, LIGHT):
        send(tickets, reading)
        voided = tickets.void(TicketChange(id="H1", reason="mistyped")).decision
    for reading in (LOAD, LIGHT):
        late = send(tickets, reading)
        assert (late.repeated, late.decision) == (True, voided)
    assert charges(tickets) == [("H1", None)]
    send(tickets, LIGHT, weight_t=2)
    assert charges(tickets) == [("H1", 400)]


def test_a_change_to_a_ticket_that_is_unknown_or_has_moved_on_is_refused(tickets):
    with pytest.raises(UnknownTicketError):
        tickets.void(TicketChange(id="H1", reason="r"))
    send(tickets, LOAD)
    tickets.correct(TicketCorrection(**LIGHT, reason="r"))
    with pytest.raises(TicketConflictError, match="Someone else has changed"):
        tickets.void(TicketChange(id="H1", reason="r", revision=0))
    assert charges(tickets) == [("H1", 480)]


def test_the_search_finds_an_old_ticket_first_and_takes_its_text_as_text(tickets):
    for number in range(1, 13):
        send(tickets, LIGHT, id=number, truck="XY-Z" if number % 5 == 0 else None)
    assert [each["id"] for each in listed(tickets, "1", count=3)] == ["1", "12", "11"]
    assert [each["id"] for each in listed(tickets, "xy z")] == ["10", "5"]
    assert listed(tickets, "%") == listed(tickets, "' OR 1 --x") == []


def test_the_journal_is_bounded_and_repeated_refusals_share_a_row(tickets, monkeypatch):
    monkeypatch.setattr("pickline.gate.journal.MOST_DECISIONS", 2)
    monkeypatch.setattr("pickline.gate.journal.MOST_REFUSALS", 2)
    for ticket_id in "abc":
        send(tickets, LIGHT, id=ticket_id)
        tickets.void(TicketChange(id=ticket_id, reason="r"))
    for ticket_id in "abcbb":
        tickets.note_refusal({"id": ticket_id}, "no weight", "MQTT")
    with tickets.journal.reading() as tables:
        assert [each["id"] for each in tables.latest(50)] == ["c", "b"]
        assert [(each["id"], each["times"]) for each in tables.refusals(50)] == [("b", 3), ("c", 1)]


ACTIONS = st.tuples(st.sampled_from(["send", "correct", "void"]), st.sampled_from("aAb"), st.sampled_from([2, 3]))


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ACTIONS, max_size=10))
def test_whatever_is_done_the_table_of_decisions_sums_to_one_charge_a_ticket(tickets, tmp_path, actions):
    shutil.rmtree(tmp_path / "own", ignore_errors=True)
    fees = {}
    with closing(GateJournal(tmp_path / "own")) as tickets.journal:
        for action, ticket_id, weight_t in actions:
            reading = LIGHT | {"id": ticket_id, "weight_t": weight_t}
            try:
                if action == "send":
                    answer = send(tickets, reading)
                elif action == "correct":
                    answer = tickets.correct(TicketCorrection(**reading, reason="r"))
                else:
                    answer = tickets.void(TicketChange(id=ticket_id, reason="r"))
            except (TicketConflictError, UnknownTicketError):
                continue
            if not answer.repeated:
                fees[ticket_id.lower()] = 0 if action == "void" else 200 * weight_t
    with closing(sqlite3.connect(tmp_path / "own/gate.sqlite")) as database:
        totals = database.execute("SELECT count(*), total(json_extract(answer, '$.fee')) FROM decisions").fetchone()
    assert totals == (len(fees), sum(fees.values()))
