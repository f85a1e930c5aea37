"""The line's state of affairs, once a second."""

from typing_extensions import TypedDict


class Status(TypedDict):
    """Counts are since the daemon's start. pieces = under_way + the sum of the states."""

    run_id: str
    model: str
    known_materials: list[str]
    armed: bool
    held_by: str | None
    recipe: str
    recipes: list[str]
    travel_mm: float
    total_travel_mm: float
    speed_mm_s: float
    coverage: float
    frames: int
    looks: int
    pieces: int
    under_way: int
    materials: dict[str, int]
    states: dict[str, int]
    skipped: dict[str, int]
    returned: dict[str, int]
    alarms: dict[str, str]
