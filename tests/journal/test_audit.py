import random
from contextlib import closing

import pytest
from scipy.stats import binomtest

from pickline.errors import PicklineError
from pickline.journal.audit import CANNOT_TELL, AuditConflictError, Audits, read_purity
from pickline.journal.pictures import FILE, PictureStore, read_pictures
from pickline.journal.purity import estimate
from pickline.journal.sampling import draw_sample
from tests.journal.stories import now_ms, passing, switch
from tests.journal.test_journal import write

EVER = [(0, 2**62)]


def go_by(folder, pieces, before=()):
    """Each piece is its true material and its events. Its picture is the true material's name."""
    write(folder, [*before, *(event for _, events in pieces for event in events)])
    with closing(PictureStore(str(folder), 100)) as store:
        store.add([(events[0]["id"], truth.encode()) for truth, events in pieces])


def answer_truly(audits, count):
    for _ in range(count):
        sample = audits.progress().next
        audits.answer(sample, audits.picture(sample).decode())


def test_the_interval_is_wilsons():
    result = estimate([True] * 81 + [False] * 182, [7.0] * 263)
    assert (result.low, result.high) == pytest.approx(binomtest(81, 263).proportion_ci(method="wilson"))


def test_the_interval_holds_the_truth_with_audits_of_unequal_weight():
    rng = random.Random(0)
    shares = [0.95] * 30 + [0.6] * 10
    weights = [100.0] * 30 + [150.0] * 10
    truth = sum(share * weight for share, weight in zip(shares, weights, strict=True)) / sum(weights)
    results = [estimate([rng.random() < share for share in shares], weights) for _ in range(2000)]
    assert sum(each.low <= truth <= each.high for each in results) / 2000 >= 0.94
    assert sum(each.share for each in results) / 2000 == pytest.approx(truth, abs=0.005)


def test_every_piece_of_a_bin_is_as_likely_to_be_drawn_early(tmp_path):
    endings = [("picked", 1), ("unconfirmed", 1), ("picked", 2), ("missed", 1), ("not_wanted", 1)]
    pieces = [("brick", passing(n, "brick", *endings[n % 5], unix_ms=1 + n, score=n / 20)) for n in range(20)]
    go_by(tmp_path, pieces)
    rng = random.Random(0)
    samples = [draw_sample(str(tmp_path), 0, 100, 5, rng) for _ in range(400)]
    assert {(piece.bin, piece.population) for piece in samples[0]} == {(1, 8), (2, 4), (None, 8)}
    assert {len(sample) for sample in samples} == {5 + 4 + 5}
    firsts = [next(piece.id for piece in sample if piece.bin == 1) for sample in samples]
    assert len(set(firsts)) == 8
    assert all(30 <= firsts.count(each) <= 70 for each in firsts)


def test_audits_weigh_by_their_pieces_and_go_by_the_recipe_of_the_time(tmp_path, monkeypatch):
    audits = Audits(str(tmp_path))
    start_ms = now_ms()
    clock_ms = [start_ms + 10]
    monkeypatch.setattr("pickline.journal.audit.unix_ms", lambda: clock_ms[0])
    go_by(tmp_path, [("Brick", passing(n, unix_ms=start_ms)) for n in range(90)], [switch({"brick": 1})])
    audits.draw(1, 10)
    audits.draw(1, 10)  # the first, which no one answered, leaves its pieces to this one
    audits.answer(audits.progress().next, CANNOT_TELL)
    answer_truly(audits, 3)
    unanswered = audits.progress().next
    with pytest.raises(AuditConflictError, match="Someone else"):
        audits.answer(audits.progress().last, "tile")
    with pytest.raises(PicklineError, match="No piece with a picture"):
        audits.draw(1, 10)

    clock_ms[0] = start_ms + 30
    later = [("brick", passing(n, unix_ms=start_ms + 20)) for n in range(90, 100)]
    go_by(tmp_path, later, [switch({"brick": None, "*": 1}, start_ms + 15)])
    audits.draw(1, 100)
    answer_truly(audits, 10)
    with pytest.raises(AuditConflictError, match="has ended"):
        audits.answer(unanswered, "brick")
    (both,) = read_purity(str(tmp_path), EVER)
    assert (both.audited, both.drawn_from, both.purity.share, both.named_right.share) == (13, 100, 0.9, 1)
    (second,) = read_purity(str(tmp_path), [(start_ms + 15, start_ms + 99)])
    assert (second.audited, second.purity.share) == (10, 0)


def test_the_pictures_keep_to_their_limit_and_the_latest_stay(tmp_path):
    with closing(PictureStore(str(tmp_path), 1)) as store:
        for first in range(0, 2000, 100):
            store.add([(str(number), bytes(1900)) for number in range(first, first + 100)])
    kept = [number for number in range(2000) if number % 50 == 49 and read_pictures(str(tmp_path), [str(number)], 1)]
    assert kept == list(range(kept[0], 2000, 50))
    assert len(kept) >= 8
    assert (tmp_path / FILE).stat().st_size < 1.4e6
