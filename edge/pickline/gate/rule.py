"""A straight line between the loads to accept and those to reject."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.stored import read_stored

LEAST_LOADS = 10


class Rule(BaseModel):
    """A linear rule. It accepts a load whose weight is over `t_per_m3` times its volume, plus `offset_t`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    inert_above: float
    t_per_m3: float
    offset_t: float
    densities: tuple[float, float]
    """The range of the loads behind it."""

    @classmethod
    def load(cls, path: str | Path) -> "Rule":
        return read_stored(Path(path), cls, lambda rule: rule, "gate rule")

    @classmethod
    def fit(cls, weight_t: Floats, volume_m3: Floats, above: Floats, inert_above: float) -> "Rule":
        """By logistic regression, which unlike the paper's perceptron settles on loads that no line parts."""
        if min(above.sum(), (~above).sum()) < LEAST_LOADS:
            raise PicklineError(
                f"{above.sum()} loads are above {inert_above:g} inert, and {(~above).sum()} are not. "
                f"A rule takes {LEAST_LOADS} of each."
            )
        inputs = np.column_stack([weight_t, volume_m3, np.ones(len(above))])
        slopes = np.zeros(3)
        for _ in range(40):
            probabilities = 0.5 + 0.5 * np.tanh(inputs @ slopes / 2)
            curvature = (inputs.T * probabilities * (1 - probabilities)) @ inputs + 0.01 * np.eye(3)
            step = np.linalg.solve(curvature, inputs.T @ (above - probabilities) - 0.01 * slopes)
            slopes += step
            if abs(step).max() < 1e-9:
                break
        if slopes[0] <= 0:
            raise PicklineError("In these loads, the heavier are not the more inert. Check the columns.")
        t_per_m3, offset_t = (-slopes[1:] / slopes[0]).round(4).tolist()
        densities = weight_t / volume_m3
        density_range = float(densities.min() - 0.0005), float(densities.max() + 0.0005)
        return cls(inert_above=inert_above, t_per_m3=t_per_m3, offset_t=offset_t, densities=density_range)

    def explains(self, density: Floats) -> Floats:
        return np.asarray((density >= self.densities[0]) & (density <= self.densities[1]))

    def margin_t(self, weight_t: Floats, volume_m3: Floats) -> Floats:
        return weight_t - self.t_per_m3 * volume_m3 - self.offset_t


PAPERS_RULE = Rule(inert_above=0.5, t_per_m3=0.4152, offset_t=0.2944, densities=(0.045, 2.435))
"""Equation 9 of Yuan, Lu and Xue, doi:10.1016/j.jenvman.2021.112822, and the range of their Hong Kong records."""
