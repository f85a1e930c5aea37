"""Where a line's networks run: on a thread of their own, so that no look can delay a pick, or in line."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class LookWorker:
    """Runs one job at a time."""

    def __init__(self, threaded: bool) -> None:
        """Unless it is `threaded`, a job is done before `submit` returns. That suits a line with no picker."""
        self._thread = ThreadPoolExecutor(1, "looks") if threaded else None
        self._started_s: float | None = None

    @property
    def busy_s(self) -> float:
        """For how long the present job has run. Any thread may ask."""
        started_s = self._started_s
        return 0 if started_s is None else time.monotonic() - started_s

    def submit(self, job: Callable[[], T]) -> Future[T]:
        if self._thread:
            return self._thread.submit(self._run, job)
        done: Future[T] = Future()
        done.set_result(self._run(job))
        return done

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown()

    def _run(self, job: Callable[[], T]) -> T:
        self._started_s = time.monotonic()
        try:
            return job()
        finally:
            self._started_s = None
