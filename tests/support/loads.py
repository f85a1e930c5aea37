"""Simulated weighbridge records, and the paper's traversal as it is described."""

import numpy as np

from pickline.gate.densities import ROWS


def pure_densities(count, seed=0):
    """Inert and non-inert. Two crests each, and tails that overlap; the figures are made up."""
    rng = np.random.default_rng(seed)
    inert = rng.normal(rng.choice([1.3, 1.8, 1.2], count, p=[0.5, 0.4, 0.1]), rng.choice([0.08, 0.35], count))
    non_inert = rng.lognormal(np.log(rng.choice([0.3, 0.8], count, p=[0.9, 0.1])), 0.4)
    return inert.clip(0.2, 2.43), non_inert.clip(0.05, 2.43)


def counts_of(inert, non_inert):
    pure = {"inert": inert, "non_inert": non_inert}
    return {kind: np.bincount(np.round(each * 1000).astype(int), minlength=ROWS) for kind, each in pure.items()}


def mixed_loads(count, seed=1):
    """Weights, volumes and true inert shares."""
    rng = np.random.default_rng(seed)
    (inert, non_inert), volume, part = pure_densities(count, seed), rng.uniform(4, 20, count), rng.beta(1, 3, count)
    weight = volume * (part * inert + (1 - part) * non_inert)
    return weight, volume, volume * part * inert / weight


def traversal(counts, weight_t, volume_m3, thresholds):
    """Every inert weight and volume to three decimals, weighed by the probabilities of the two densities."""
    kilograms, litres = round(weight_t * 1000), round(volume_m3 * 1000)
    inert, non_inert = (np.append(counts[kind], 0) / counts[kind].sum() for kind in ("inert", "non_inert"))
    volumes, by_weight = np.arange(1, litres), np.zeros(kilograms)
    for weight in range(1, kilograms):
        ours, theirs = (
            np.minimum(np.round(1000 * w / v), ROWS).astype(int)
            for w, v in ((weight, volumes), (kilograms - weight, litres - volumes))
        )
        by_weight[weight] = inert[ours] @ non_inert[theirs]
    return [by_weight[np.arange(kilograms) > share * kilograms].sum() / by_weight.sum() for share in thresholds]
