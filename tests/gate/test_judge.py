import base64
import json
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.errors import PicklineError
from pickline.gate.densities import Densities
from pickline.gate.evaluation import evaluate
from pickline.gate.judge import DISAGREES, UNEXPLAINED, Judge
from pickline.gate.records import InspectedLoads
from pickline.gate.rule import Rule
from pickline.gate.tariff import Tariff
from tests.config.test_schema import ROOT
from tests.support.loads import counts_of, mixed_loads, traversal

HONG_KONG = ROOT / "deploy/gate/hong-kong.toml"


@pytest.fixture(scope="module")
def site(densities):
    return Densities.load(densities)


@pytest.mark.parametrize(("weight_t", "volume_m3"), [(1.8, 14), (3.1, 8), (3.3, 6.1), (4, 4.9), (4.4, 3.4), (6, 2.9)])
def test_the_table_gives_what_the_papers_traversal_gives(site, weight_t, volume_m3):
    shares = [0.1, 0.333, 0.5, 0.53, 0.8, 0.95]
    own = [Judge(site, share).load(weight_t, volume_m3)["probability"] for share in shares]
    assert own == pytest.approx(traversal(site.counts, weight_t, volume_m3, shares), abs=0.005)


@given(st.floats(0.06, 2.4), st.floats(1, 40), st.floats(0.01, 0.98))
def test_the_figures_agree_with_each_other_and_hang_on_the_density_alone(site, density, volume_m3, share):
    load, higher = (Judge(site, each).load(density * volume_m3, volume_m3) for each in (share, share + 0.01))
    assert 0 <= higher["probability"] <= load["probability"] <= 1
    assert 0 <= load["inert_share_low"] <= load["inert_share"] <= load["inert_share_high"] <= 1
    assert load["accept"] == (load["inert_share"] > share) or abs(load["inert_share"] - share) < 0.003
    assert Judge(site, share).load(density, 1)["probability"] == pytest.approx(load["probability"], abs=2e-4)


def test_two_sharp_densities_give_the_share_that_arithmetic_gives():
    sharp = Densities(counts_of(np.full(30, 0.32), np.full(30, 0.3)))
    assert Judge(sharp).load(3.1, 10)["inert_share"] == pytest.approx(5 * 0.32 / 3.1, abs=0.01)


@pytest.mark.parametrize("weight_t", [0.3, 25])
def test_a_density_that_no_mix_explains_is_inspected_and_pays_nothing(site, weight_t):
    load = Judge(site, 0.5, Tariff.load(HONG_KONG)).load(weight_t, 10)
    assert (load["decision"], load["accept"], load["reason"]) == ("inspect", False, UNEXPLAINED)
    assert (load["probability"], load["inert_share"], load["fee"]) == (None, None, None)
    assert Judge().load(weight_t, 10)["decision"] == "inspect"


@pytest.mark.parametrize(
    ("weight_t", "destination", "fee"),
    [(3, "landfill", 600), (9.015, "sorting plant", 1577.63), (20, "public fill", 1420)],
)
def test_hong_kongs_tariff(site, weight_t, destination, fee):
    load = Judge(site, 0.5, Tariff.load(HONG_KONG)).load(weight_t, 10)
    assert (load["destination"], load["fee"]) == (destination, fee)
    with pytest.raises(PicklineError, match="accepted and rejected"):
        Judge(site, 0.9, Tariff.load(HONG_KONG))


def test_the_papers_rule_is_equation_9_and_holds_for_one_half_alone():
    assert [Judge().load(weight_t, 10)["accept"] for weight_t in (4.446, 4.447)] == [False, True]
    assert "probability" not in Judge().load(5, 10)
    for arguments in ({"inert_above": 0.6}, {"tariff": Tariff.load(HONG_KONG)}):
        with pytest.raises(PicklineError, match=r"only for an inert share of 0\.5"):
            Judge(**arguments)


@pytest.mark.parametrize(
    ("weight_t", "seen", "reason"),
    [
        (16, (0.01, 0.05), DISAGREES),
        (16, (0.8, 0.9), None),
        (2.5, (0.9, 0.9), DISAGREES),
        (2.5, (0.02, 0.9), None),
        (6, (0.25, 0.25), None),  # mostly inert by weight, and yet mostly not by volume
    ],
)
def test_a_photo_that_disagrees_sends_the_load_to_inspection(site, weight_t, seen, reason):
    for judge in (Judge(site), Judge()):
        load = judge.load(weight_t, 10, seen)
        assert (load["reason"], load["decision"] == "inspect") == (reason, bool(reason))


def test_a_sites_rule_finds_its_line_and_the_evaluation_counts_as_defined(site):
    weight_t, volume_m3, shares = mixed_loads(2000)
    rule = Rule.fit(weight_t, volume_m3, weight_t > 0.6 * volume_m3 + 1, 0.7)
    assert (rule.t_per_m3, rule.offset_t) == pytest.approx((0.6, 1), abs=0.03)
    for judge in (Judge(site), Judge()):
        kept = judge.basis.explains(weight_t / volume_m3)
        result = evaluate(judge, InspectedLoads(weight_t, volume_m3, shares > 0.5))
        margins, truth = judge.margin(weight_t, volume_m3)[kept], shares[kept] > 0.5
        ahead = np.sign(margins[truth, None] - margins[~truth])
        assert result["auc"] == pytest.approx((1 + ahead.mean()) / 2, abs=1e-4)
        assert result["accuracy"] == pytest.approx(np.mean(truth == (margins > 0)), abs=1e-4)
        assert sum(sum(row.values()) for row in result["confusion"].values()) == 2000


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 2}, "newer"), ({"table": "AAAA"}, "damaged"), ({"inert": {"9999": 1}}, "damaged")]
)
def test_a_densities_file_that_cannot_be_used_says_why(densities, tmp_path, change, cause):
    (tmp_path / "d.json").write_text(json.dumps(json.loads(densities.read_text()) | change))
    with pytest.raises(PicklineError, match=cause):
        Densities.load(tmp_path / "d.json")


@pytest.mark.parametrize("kind", [Densities, Rule])
@pytest.mark.parametrize(
    ("text", "cause"), [("[" * 200_000, "damaged"), (" " * 10_000_001, "over 10 MB")], ids=["deep", "large"]
)
def test_a_file_past_the_limits_is_refused(tmp_path, kind, text, cause):
    (tmp_path / "file.json").write_text(text)
    with pytest.raises(PicklineError, match=cause):
        kind.load(tmp_path / "file.json")


def test_a_table_that_unpacks_to_more_than_its_densities_need_is_refused(densities, tmp_path):
    table = base64.b64encode(zlib.compress(bytes(806 * 10_000))).decode()
    (tmp_path / "d.json").write_text(json.dumps(json.loads(densities.read_text()) | {"table": table}))
    with pytest.raises(PicklineError, match="damaged"):
        Densities.load(tmp_path / "d.json")
