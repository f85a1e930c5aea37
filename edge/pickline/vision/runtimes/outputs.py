"""The one array that every runtime returns."""

from collections.abc import Sequence

import numpy as np

from pickline.arrays import Floats


def as_one_output(outputs: Sequence[Floats]) -> Floats:
    """A single output in float32. Several, such as boxes and mask prototypes, are flattened and joined in order."""
    if len(outputs) == 1:
        return outputs[0].astype(np.float32, copy=False)
    return np.concatenate([output.reshape(1, -1) for output in outputs], axis=1, dtype=np.float32)
