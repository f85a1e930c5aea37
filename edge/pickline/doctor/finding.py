"""What a check found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of one of the doctor's checks, with its remedy."""

    check: str
    result: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    remedy: str | None = None

    @classmethod
    def of(cls, check: str, passed: bool, detail: str, remedy: str, serious: bool = True) -> "Finding":
        return cls(check, "ok", detail) if passed else cls(check, "failed" if serious else "warning", detail, remedy)

    @classmethod
    def of_error(cls, check: str, error: object) -> "Finding":
        """The product's errors give the cause, and then the remedy."""
        text = str(error)
        detail, _, remedy = text.partition("\n" if "\n" in text else ". ")
        return cls(check, "failed", detail, " ".join(remedy.split("\n")) or None)
