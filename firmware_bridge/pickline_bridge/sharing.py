"""One open port for all its users: a serial port opens only once, and so does a listening one."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class SharedPorts(Generic[T]):
    """The ports of one kind that this process has open, with a count of the users of each."""

    def __init__(self) -> None:
        self._open: dict[Hashable, T] = {}
        self._users: Counter[Hashable] = Counter()
        self._lock = threading.Lock()

    def acquire(self, key: Hashable, open_port: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._open:
                self._open[key] = open_port()
            self._users[key] += 1
            return self._open[key]

    def release(self, key: Hashable, port: T) -> bool:
        """True if the port has no other user, and is to be closed."""
        with self._lock:
            if self._open.get(key) is not port:
                return True
            self._users[key] -= 1
            if self._users[key]:
                return False
            del self._open[key]
            return True
