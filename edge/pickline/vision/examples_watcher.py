"""Lets a running line follow its file of examples."""

from pathlib import Path

from pickline.vision.example_embeddings import ExampleEmbeddings
from pickline.vision.examples import Examples
from pickline.vision.naming import Namer


class ExamplesWatcher:
    """A source of new namers for a file of examples that another program changes.

    The file need not exist yet. The new namers share the first one's compiled network, which another thread may be
    using meanwhile. The watcher itself serves one thread.
    """

    def __init__(self, namer: Namer, path: str | Path) -> None:
        self._namer = namer
        self._examples = Examples(path)
        self._embeddings = ExampleEmbeddings(Path(path), namer)
        self._revision: tuple[int, ...] | None = None
        self._taught: tuple[object, ...] = ()

    def poll(self) -> Namer | None:
        """A new namer if the examples differ from those at the last call, or at the first call from none.

        While nothing changes it costs one `stat`. Otherwise it embeds the new pictures and fits the namer, so it is not
        for a thread that sends picks. A file that cannot be read raises a PicklineError, and is tried again next time.
        """
        revision = self._examples.revision()
        if revision == self._revision:
            return None
        examples = self._embeddings.read() if revision else None
        self._revision = revision
        # Caching an embedding changes the file, and not what is taught.
        taught = (examples.materials, examples.pieces) if examples else ()
        if taught == self._taught:
            return None
        self._taught = taught
        return self._namer.with_examples(examples)
