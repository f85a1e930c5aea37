"""200,000 pieces on simulated time, on random belts under random cameras, while faults strike at random.

    python -m benchmarks.soak [PIECES [FIRST_SEED]]

The whole daemon runs on a painted belt, with a detector that goes by colour. Each episode of a minute draws a belt, a
camera, a source of travel, a load, a kind of picker, a speed and its faults: see tests/support/episodes.py. The pickers
act on the truth, and every count below is theirs. A piece is inside a fault if it is between the camera and the last
picker at any time from the fault's start until 2 s after its end.
"""

import itertools
import logging
import sys
from collections import Counter

from tests.support.episodes import Episode
from tests.support.simulated_line import Score, run

EPISODE_S = 60


def main(pieces: int, first_seed: int) -> None:
    total = Score()
    faults: Counter[str] = Counter()
    for seed in itertools.count(first_seed):
        episode = Episode.drawn(seed, EPISODE_S)
        score = run(episode)
        total.counts += score.counts
        total.worst_mm = max(total.worst_mm, score.worst_mm)
        faults.update(fault.name for fault in episode.faults)
        if score.breaches or score.picked_share < 0.97:
            print(
                f"{episode}\n  {score.picked_share:.1%} picked, {score.breaches}, worst {score.worst_mm:.0f} mm",
                flush=True,
            )
        if total.counts["pieces"] >= pieces:
            break
    print(f"{seed - first_seed + 1} episodes, {faults.total()} faults: {dict(faults)}\n{dict(total.counts)}")
    print(f"breaches: {total.breaches or 'none'}; worst pick {total.worst_mm:.1f} mm off")
    print(f"picked outside the faults: {total.picked_share:.2%}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(int(sys.argv[1]) if sys.argv[1:] else 200_000, int(sys.argv[2]) if sys.argv[2:] else 1000)
