"""Groups close-ups that look alike, so that an operator can name many pieces at once."""

from collections.abc import Callable, Sequence

import numpy as np

from pickline.arrays import Floats, Image
from pickline.vision.naming import Namer

LEAST_SIMILARITY = 0.65
"""A piece joins a group if its mean cosine similarity to the group's pieces is at least this."""


class SimilarPieces:
    """A grouper of close-ups, which remembers the embeddings of those that it was given last. It serves one thread."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._embeddings: dict[str, Floats] = {}

    def groups(self, ids: Sequence[str], close_up_of: Callable[[str], Image]) -> list[list[str]]:
        """Each id is in one group. The largest group comes first, and within a group the order is that of `ids`.

        Give the oldest first: a new piece then moves no other. `close_up_of` is called only for ids that are new.
        """
        self._embeddings = {each: self._embedding(each, close_up_of) for each in ids}
        if not ids:
            return []
        groups: list[list[str]] = []
        means = np.zeros((len(ids), len(self._embeddings[ids[0]])), np.float32)
        for piece_id, embedding in self._embeddings.items():
            similarities = np.append(means[: len(groups)] @ embedding, LEAST_SIMILARITY)
            best = int(similarities.argmax())
            if best == len(groups):
                groups.append([])
            groups[best].append(piece_id)
            means[best] += (embedding - means[best]) / len(groups[best])
        return sorted(groups, key=len, reverse=True)

    def _embedding(self, piece_id: str, close_up_of: Callable[[str], Image]) -> Floats:
        if piece_id in self._embeddings:
            return self._embeddings[piece_id]
        # With the texture, as the embedding alone pays little heed to colour.
        features = self._namer.classification(close_up_of(piece_id)).features
        return np.asarray(features / max(np.linalg.norm(features), 1e-6))
