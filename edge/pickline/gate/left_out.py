"""The rows of a table that a command did not use."""

import logging
import sys

log = logging.getLogger(__name__)

MOST_KEPT = 200


class LeftOut:
    """A count of the rows that were left out, with the first reasons, for a report. Each is also told as it comes."""

    def __init__(self) -> None:
        self.rows = 0
        self.bad_rows = 0
        self.reasons: list[str] = []

    def bad(self, reason: str) -> None:
        """A row that the user should mend."""
        self.bad_rows += 1
        self._keep(reason, 1)
        sys.stderr.write(f"{reason}\n")

    def passed_over(self, reason: str, rows: int = 1) -> None:
        """Rows that need no mending, such as a total."""
        self._keep(reason, rows)
        log.warning("%s", reason)

    def _keep(self, reason: str, rows: int) -> None:
        self.rows += rows
        if len(self.reasons) < MOST_KEPT:
            self.reasons.append(reason)
