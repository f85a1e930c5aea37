"""Work that a live line must not wait for."""

import logging
import queue
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

Job = Callable[[], None]


class Worker:
    """A thread that does jobs in order. After one has failed, it does no more."""

    def __init__(self, name: str, most_queued: int, patient: bool) -> None:
        """If the queue is full, a `patient` caller waits, and another's job is dropped."""
        self._patient = patient
        self._queue: queue.Queue[Job | None] = queue.Queue(most_queued)
        self.dropped = 0
        self.failure: Exception | None = None
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        try:
            self._queue.put(job, block=self._patient)
        except queue.Full:
            self.dropped += 1

    def close(self) -> None:
        """Waits for the jobs that are queued."""
        if self._thread.is_alive():
            self._queue.put(None)
            self._thread.join()

    def _serve(self) -> None:
        while job := self._queue.get():
            try:
                if not self.failure:
                    job()
            except Exception as error:  # the line goes on, and its owner hears of this at the end
                log.warning("There will be no annotated video: %s", error)
                self.failure = error
