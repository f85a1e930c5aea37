"""How many labelled pieces a model finds whatever it calls them, and what it calls them."""

from collections import Counter
from collections.abc import Sequence

from pydantic import BaseModel

from pickline.datasets.metrics.mistakes import Pairing
from pickline.vision.card import UNKNOWN


class Shares(BaseModel):
    """Of some labelled pieces: the share that is found at IoU 0.5, and of those, the shares by their names."""

    pieces: int
    found: float
    named_right: float
    named_wrong: float
    unknown: float
    names: dict[str, int]
    """How many got each name."""

    @classmethod
    def of(cls, labelled: Sequence[Pairing]) -> "Shares":
        names = Counter(each.found for each in labelled if each.found)
        right = sum(each.found == each.labelled != UNKNOWN for each in labelled)
        found = max(names.total(), 1)
        return cls(
            pieces=len(labelled),
            found=round(names.total() / max(len(labelled), 1), 4),
            named_right=round(right / found, 4),
            named_wrong=round((names.total() - right - names[UNKNOWN]) / found, 4),
            unknown=round(names[UNKNOWN] / found, 4),
            names=dict(names.most_common()),
        )


class Found(Shares):
    """The shares of all the labelled pieces, and of each material's."""

    findings_per_label: float
    by_material: dict[str, Shares]


def measure_found(pairings: Sequence[Pairing]) -> Found:
    labelled = [each for each in pairings if each.labelled]
    materials = sorted({str(each.labelled) for each in labelled})
    findings = sum(each.found is not None for each in pairings)
    return Found(
        **Shares.of(labelled).model_dump(),
        findings_per_label=round(findings / max(len(labelled), 1), 4),
        by_material={name: Shares.of([each for each in labelled if each.labelled == name]) for name in materials},
    )
