"""How a plant's own examples decide, on drawn embeddings."""

import numpy as np
import pytest

from pickline.vision.card import Card, ShippedExamples
from pickline.vision.own_examples import MOST_NEIGHBOURS, EmbeddedExamples, OwnVote
from pickline.vision.ridge import PENALTY, RidgeClassifier
from pickline.vision.shipped_vote import ShippedVote


def shipped(**more):
    counts = {"brick": 2, "tile": 1, "unknown": 1}
    examples = ShippedExamples(counts=counts, temperature=0.05, least_similarity=0.5, **more)
    card = Card(task="embed", network="", materials=("brick", "tile"), photo_side=8, mm_per_px=None, examples=examples)
    return ShippedVote(card)


def rows_of(embeddings):
    """They are far from every shipped example."""
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    return np.hstack([np.zeros((len(embeddings), 3)), embeddings]).astype(np.float32)


def own_vote(materials, rows):
    pieces = [str(number) for number in range(len(rows))]
    return OwnVote(EmbeddedExamples(materials, pieces, [False] * len(rows), rows), shipped())


def test_the_examples_say_whether_a_piece_is_known_and_the_head_says_as_what():
    vote = shipped(has_head=True, margin=0.04, texture_size=1)
    head_says_tile = [0, 5]
    like_brick = vote.row_of(np.array([0.2, 0.95, 0.6, 0.5, *head_says_tile, 0.6, 0.8, 7]))
    as_near_to_a_counter_example = vote.row_of(np.array([0.2, 0.9, 0.1, 0.86, *head_says_tile, 0.6, 0.8, 7]))
    assert vote.by_material(like_brick) == pytest.approx([0, 1], abs=0.01)
    assert vote.by_material(as_near_to_a_counter_example) == pytest.approx([0, 0.5], abs=0.01)
    assert vote.embedding(like_brick).tolist() == [0.6, 0.8]
    assert vote.features(like_brick).tolist() == [0.6, 0.8, 7]


def test_materials_are_told_apart_by_the_direction_in_which_they_differ():
    rng = np.random.default_rng(0)

    def rows(side):
        """They vary far more within a material than between the two."""
        differing = rng.normal(0.25 * side, 0.03, 40)
        return rows_of(np.column_stack([np.full(40, 3), differing, rng.normal(0, 0.5, (40, 12))]))

    taught = np.vstack([rows(-1), rows(1)])
    fresh = rows(1)
    vote = own_vote(["film"] * 40 + ["jug"] * 40, taught)
    assert np.mean((fresh @ taught.T).argmax(axis=1) >= 40) < 0.9, "the nearest example alone would do"
    assert [vote.by_material(each).argmax() for each in fresh] == [1] * 40


def test_the_score_falls_towards_the_edge_of_the_reach_and_beyond_it_there_is_no_vote():
    vote = own_vote(["wood"], rows_of(np.array([[1.0, 0]])))
    near, at_the_edge, far = rows_of(np.array([[1, 0.1], [1, 0.85], [1, 1.0]]))
    assert vote.by_material(near) == pytest.approx([1], abs=0.01)
    assert 0.5 < vote.by_material(at_the_edge)[0] < 0.7
    assert vote.by_material(far) is None


def test_among_thousands_of_examples_a_rare_material_and_the_latest_example_still_count():
    rng = np.random.default_rng(0)
    count = 3 * MOST_NEIGHBOURS
    embeddings = np.eye(3)[0] + rng.normal(0, 0.02, (count, 3))
    embeddings[1001] = np.eye(3)[1]
    embeddings[-1] = np.eye(3)[2]
    materials = ["foam" if number == 1001 else "wood" for number in range(count)]
    vote = own_vote(materials, rows_of(embeddings))
    names = [vote.materials[vote.by_material(row).argmax()] for row in rows_of(np.eye(3))]
    assert names == ["wood", "foam", "wood"]


@pytest.mark.parametrize("seed", range(3))
def test_leaving_rows_out_gives_what_a_fit_without_them_gives(seed):
    rng = np.random.default_rng(seed)
    classes = np.repeat([0, 1, 2], [6, 9, 12])
    features = rng.normal(size=(27, 10)) + classes[:, None]
    weights = 1 / (3 * np.bincount(classes)[classes])
    variance = weights @ ((features - weights @ features) ** 2).sum(axis=1)
    with_constant = np.column_stack([features, np.ones(27)])
    weighted = with_constant[3:].T * weights[3:]
    penalty = np.diag([PENALTY * variance] * 10 + [0])
    refitted = np.linalg.solve(weighted @ with_constant[3:] + penalty, weighted @ np.eye(3)[classes[3:]])
    left_out = RidgeClassifier(features, classes).scores_left_out(features[:3], 0)
    assert left_out == pytest.approx(with_constant[:3] @ refitted, abs=1e-3)
