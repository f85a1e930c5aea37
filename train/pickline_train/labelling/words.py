"""The materials as a user lists them: `brick, wood, rebar = rusty steel bar`."""

import re

from pickline.errors import PicklineError
from pickline.vision.examples import material_name

MOST_WORDS = 200


def parse_materials(text: str) -> dict[str, list[str]]:
    """Each material's descriptions. A material that is listed again, in any letter case, gets one more."""
    descriptions: dict[str, list[str]] = {}
    spelling: dict[str, str] = {}
    entries = [entry for entry in re.split(r"[,;\n]", text) if entry.strip()]
    if not 0 < len(entries) <= MOST_WORDS:
        raise PicklineError(f'--materials lists {len(entries)}. Give 1 to {MOST_WORDS}, as in "brick, wood, rebar".')
    for entry in entries:
        given, _, description = entry.partition("=")
        name = material_name(given)
        name = spelling.setdefault(name.casefold(), name)
        descriptions.setdefault(name, []).append(description.strip() or name)
    return descriptions
