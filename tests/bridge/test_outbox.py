"""The rules that tcp:// and opc.tcp:// share."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge.address import Address
from pickline_bridge.messages import Cancel, Outcome
from pickline_bridge.outbox import AnswerKind, Outbox, Question
from tests.support.peers import RUN_ID, a_pick


def cancel(number, revision):
    return Cancel(id=f"{RUN_ID}-{number}", run_id=RUN_ID, revision=revision, reason="test")


def ask(outbox, question=Question.NEXT, client="robot"):
    outbox.beat(armed=True)
    return outbox.ask(client, question)


def asked_outbox():
    outbox = Outbox(Address.parse("tcp://127.0.0.1?timeout_s=99"))
    ask(outbox)
    return outbox


@pytest.fixture
def outbox():
    return asked_outbox()


def test_no_pick_is_taken_until_a_ready_picker_asks():
    outbox = Outbox(Address.parse("tcp://127.0.0.1"))
    assert "Nothing asks tcp://127.0.0.1:7050" in outbox.problem
    assert not outbox.send(a_pick())
    ask(outbox, Question.WAIT)
    assert "not ready" in outbox.problem
    ask(outbox, Question.STOP)
    ask(outbox)
    assert [outbox.stopped, outbox.stopped, outbox.problem] == [True, False, None]


def test_a_pick_that_is_never_fetched_ends_as_late_or_cancelled(outbox, monkeypatch):
    assert outbox.send(a_pick(1, 60_000))
    assert outbox.send(a_pick(2, 60_000))
    assert outbox.send(cancel(2, 1))
    monkeypatch.setattr("pickline_bridge.outbox.unix_ms", lambda: time.time() * 1000 + 61_000)
    assert ask(outbox)["kind"] == AnswerKind.NOTHING
    assert [(each.id[-1], each.result) for each in outbox.outcomes()] == [("2", "cancelled"), ("1", "late")]


def test_a_busy_picker_hears_only_of_the_piece_that_it_has(outbox):
    outbox.send(a_pick(1, 60_000))
    number = ask(outbox)["number"]
    outbox.send(a_pick(2, 60_000))
    outbox.send(a_pick(1, 60_000, revision=1, x_mm=970))
    correction = ask(outbox, Question.CHECK)
    assert (correction["number"], correction["revision"], correction["x"]) == (number, 1, 970)
    assert ask(outbox, Question.CHECK)["kind"] == AnswerKind.NOTHING
    assert ask(outbox)["number"] != number


def test_a_disarmed_or_silent_line_gives_out_cancels_and_no_pick(outbox, monkeypatch):
    outbox.send(a_pick(1, 60_000))
    ask(outbox)
    outbox.send(a_pick(2, 60_000))
    outbox.send(cancel(1, 1))
    monkeypatch.setattr("pickline_bridge.outbox.HEARTBEAT_LOST_S", 0)
    assert [ask(outbox)["kind"] for _ in range(2)] == [AnswerKind.CANCEL, AnswerKind.DISARMED]


def test_a_picker_that_restarts_hears_no_more_of_a_pick_and_a_second_one_is_named(outbox):
    outbox.send(a_pick(1, 60_000))
    ask(outbox)
    outbox.send(a_pick(1, 60_000, revision=1))
    assert ask(outbox, client="restarted")["kind"] == AnswerKind.NOTHING
    assert not outbox.send(cancel(1, 2))
    assert (outbox.problem, outbox.outcomes()) == (None, [])
    assert ask(outbox, client="robot")["kind"] == AnswerKind.DISARMED
    assert "Two robots" in outbox.problem


def test_an_outcome_for_a_number_that_was_never_given_is_passed_on_as_unknown(outbox):
    outbox.report(12, "picked", None)
    assert outbox.outcomes() == [Outcome(id="number 12", result="picked")]


@given(st.lists(st.tuples(st.sampled_from(["pick", "cancel", "ask", "restart"]), st.integers(1, 3)), max_size=40))
def test_a_robot_with_no_memory_never_grasps_a_piece_twice_or_one_that_is_reported_untouched(steps):
    outbox = asked_outbox()
    client = 0
    grasped = []
    for revision, (step, piece) in enumerate(steps):
        if step == "pick":
            outbox.send(a_pick(piece, 60_000, revision=revision, bin=piece))
        elif step == "cancel":
            outbox.send(cancel(piece, revision))
        elif (answer := ask(outbox, client=client))["kind"] == AnswerKind.PICK:
            grasped.append(answer["bin"])
            if step == "ask":
                outbox.report(answer["number"], "picked", answer["revision"])
        if step == "restart":
            client += 1
            ask(outbox, Question.CHECK, client)
        assert not any(int(each.id[-1]) in grasped for each in outbox.outcomes() if not each.touched)
    assert len(grasped) == len(set(grasped))


def test_a_piece_that_the_picker_has_given_back_is_as_good_as_new(outbox):
    outbox.send(a_pick(1, 60_000))
    outbox.report(ask(outbox)["number"], "late", 0)
    outbox.send(a_pick(1, 60_000, revision=1))
    assert ask(outbox, Question.CHECK)["kind"] == AnswerKind.NOTHING
    outbox.send(cancel(1, 2))
    assert [(each.result, each.revision) for each in outbox.outcomes()] == [("late", 0), ("cancelled", 2)]
