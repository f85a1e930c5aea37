import tracemalloc

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pickline.datasets.curation.assign_splits import beside_a_cut, deal_at_random, deal_clusters
from pickline.datasets.curation.clusters import cluster
from pickline.datasets.curation.links import PhotoLink, frame_links, nearest, series_in, similarity_links

SEEDS = st.integers(0, 2**16)
SHARES = st.sampled_from([(0.8, 0.2), (0.7, 0.2, 0.1), (0.5, 0.5), (0.1, 0.5, 0.4)])


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def noise(random, count):
    return unit(random.standard_normal((count, 256)))


def linked(embeddings, positions=None):
    positions = np.full((len(embeddings), 2), np.nan) if positions is None else np.array(positions)
    return similarity_links(embeddings, noise(np.random.default_rng(1), len(embeddings)), positions)


@given(SEEDS, st.integers(2, 300))
def test_the_nearest_are_those_of_the_whole_table(seed, count):
    rows = noise(np.random.default_rng(seed), count)
    others, similarities = nearest(rows)
    table = rows @ rows.T - 9 * np.eye(count)
    assert np.allclose(np.sort(similarities), np.sort(table)[:, -others.shape[1] :], atol=1e-5)
    assert np.allclose(np.take_along_axis(table, others, axis=1), similarities, atol=1e-5)


def test_no_table_of_all_pairs_is_made():
    rows = noise(np.random.default_rng(0), 4000)
    tracemalloc.start()
    nearest(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 * 4 / 3


@given(SEEDS)
def test_under_a_fixed_camera_only_the_copies_are_linked(seed):
    random = np.random.default_rng(seed)
    photos = unit(noise(random, 1) + 0.27 * noise(random, 60))
    copies = unit(photos[:5] + 0.15 * noise(random, 5))
    assert np.median(photos @ photos.T) > 0.92
    assert {link[:2] for link in linked(np.vstack([photos, copies]))} == {(n, 60 + n) for n in range(5)}


def test_gps_parts_photos_that_look_alike_and_joins_those_of_a_flight():
    random = np.random.default_rng(0)
    twins, views = (unit(noise(random, 1) + spread * noise(random, 2)) for spread in (0.1, 0.5))
    for photos, metres, joined in ((twins, 450, 1), (twins, 550, 0), (views, 30, 1), (views, 2, 0), (views, 150, 0)):
        assert len(linked(photos, [(40, 30), (40 + metres / 111_200, 30)])) == joined
    assert len(linked(twins, [(40, 30), (np.nan, np.nan)])) == 1


@settings(max_examples=15)
@given(SEEDS)
def test_a_video_is_cut_into_unbroken_runs_and_stills_are_no_video(seed):
    random = np.random.default_rng(seed)
    pieces = noise(random, 110)
    frames = unit(np.array([pieces[start : start + 10].sum(axis=0) for start in range(100)]))
    links = frame_links(frames, range(100))
    clusters = cluster(100, links, (0.8, 0.2))
    assert np.bincount(clusters).max() <= 20 and (np.diff(clusters) >= 0).all()
    assert len(beside_a_cut(deal_clusters(clusters, np.ones((100, 1)), links, (0.8, 0.2), seed), links)) <= 4
    assert not frame_links(unit(pieces[0] + 0.3 * pieces[1:]), range(109))


def test_frames_numbered_without_padding_are_put_in_order():
    names = sorted(f"clip/frame{number}.jpg" for number in range(12))
    (series,) = series_in([*names, "other.jpg"])
    assert [names[place] for place in series] == [f"clip/frame{number}.jpg" for number in range(12)]


@settings(max_examples=25)
@given(st.data(), st.integers(3, 60), SHARES, SEEDS)
def test_clusters_stay_whole_and_only_a_giant_is_cut(data, count, shares, seed):
    photos = st.integers(0, count - 1)
    links = data.draw(st.lists(st.builds(PhotoLink, photos, photos, st.floats(0.9, 1), st.just(""), st.booleans())))
    clusters, uncut = cluster(count, links, shares), cluster(count, [x._replace(firm=True) for x in links], shares)
    for link in links:
        small = (uncut == uncut[link.first]).sum() <= count / 3
        assert clusters[link.first] == clusters[link.second] or not (link.firm or small)
    assume(clusters.max() + 1 >= len(shares))
    pieces = np.random.default_rng(seed).poisson(1, (count, 3))
    sides = deal_clusters(clusters, pieces, links, shares, seed)
    assert len(set(zip(clusters, sides, strict=True))) == clusters.max() + 1
    assert set(sides) == set(range(len(shares)))


@settings(max_examples=6)
@given(SEEDS, SHARES)
def test_each_split_gets_its_share_of_even_a_rare_class(seed, shares):
    classes = np.repeat([0, 1, 2], [60, 30, 10])
    sides = deal_clusters(np.arange(100), np.eye(3)[classes], [], shares, seed)
    for side, share in enumerate(shares):
        assert np.abs(np.bincount(classes[sides == side], minlength=3) - share * np.bincount(classes)).max() <= 1


@given(SEEDS, SHARES)
def test_a_random_split_has_its_shares_and_follows_its_seed(seed, shares):
    sides = deal_at_random(100, shares, seed)
    assert np.allclose(np.bincount(sides), 100 * np.array(shares))
    assert np.array_equal(sides, deal_at_random(100, shares, seed))
    assert not np.array_equal(sides, deal_at_random(100, shares, seed + 1))
