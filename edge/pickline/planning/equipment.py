"""The config's pickers and recipes, as the planner sees them."""

import math
from collections.abc import Sequence

from pickline.belt.deadline import Deadline
from pickline.config.pickers import ArmConfig, EjectorConfig, PickerConfig
from pickline.config.recipes import KeepConfig, Rule, TakeConfig
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.planning.arm import Arm
from pickline.planning.ejector import Ejector
from pickline.planning.orders import Picker
from pickline.planning.recipe import Recipe, RecipeRule

OTHERS = "*"


def recipes_of(config: Config, materials: Sequence[str]) -> dict[str, Recipe]:
    """`materials` are all that the line can call a piece."""
    recipes = {name: _recipe(config, materials, name, rules) for name, rules in config.all_recipes.items()}
    known = Spellings(materials)
    if unknown := [name for name in config.materials if name not in known]:
        raise PicklineError(f"materials.{unknown[0]}: the model does not know it. It finds {', '.join(materials)}.")
    if config.armed and config.picker and not any(config.all_recipes.values()):
        raise PicklineError("The line is armed, but has no [recipe]. Add one, with a line such as brick = { bin = 1 }.")
    return recipes


def pickers_of(config: Config) -> list[Picker]:
    pickers = [_arm(each) if isinstance(each, ArmConfig) else _ejector(each, config) for each in config.picker]
    for index, picker in enumerate(pickers):
        known_mm = _deadline(picker, config).place_needed_mm(config.belt.length_mm / 2, config.belt.speed_mm_s or 0)
        if picker.end_mm <= known_mm:
            key, verb = ("reach_mm", "ends at") if isinstance(picker, Arm) else ("at_mm", "is")
            raise PicklineError(
                f"picker[{index}].{key} {verb} {picker.end_mm:g}, but a piece is at {known_mm:.0f} before the picker "
                f"can act.\n{key} counts from the window's upstream edge. Check it and lead_ms, or move the picker."
            )
    return list(pickers)


def first_deadline(config: Config, look_s: float = 0) -> Deadline:
    """That of the picker nearest to the camera, for looks that take `look_s`. With no picker it is infinitely far."""
    pickers = pickers_of(config)
    if not pickers:
        return Deadline()
    return _deadline(min(pickers, key=lambda picker: picker.start_mm), config, look_s)


def _deadline(picker: Picker, config: Config, look_s: float = 0) -> Deadline:
    return Deadline(picker.start_mm, picker.notice_s + config.camera.latency_ms / 1000 + look_s)


def counts_the_encoder(picker: PickerConfig, config: Config) -> bool:
    address = picker.address
    return bool(config.encoder and not address.is_broker and config.encoder.address.device == address.device)


def _arm(arm: ArmConfig) -> Arm:
    limits = arm.max_opening_mm or math.inf, arm.payload_kg or math.inf
    across_mm = arm.across_mm or (-math.inf, math.inf)
    return Arm(arm.name, *arm.reach_mm, arm.cycle_s, arm.lead_ms / 1000, *limits, arm.travel_s, across_mm, arm.frame)


def _ejector(row: EjectorConfig, config: Config) -> Ejector:
    for name, rules in config.all_recipes.items():
        if row.bin is None and len({rule.bin for rule in rules.values() if isinstance(rule, TakeConfig)}) > 1:
            raise PicklineError(f"{row.name} throws into one bin, and the recipe {name} has several. Give it a bin.")
    return Ejector(
        row.name,
        row.at_mm,
        row.lanes,
        row.across_mm or (0, config.belt.width_mm),
        row.lead_ms / 1000,
        row.bin,
        row.min_pulse_ms / 1000,
        row.payload_kg or math.inf,
        counts_the_encoder(row, config),
    )


def _recipe(config: Config, materials: Sequence[str], name: str, rules: dict[str, Rule]) -> Recipe:
    """Keyed by the model's own spelling of each material."""
    spellings = Spellings([*materials, OTHERS])
    renamed = Spellings(config.classifier.materials if config.classifier else ())
    wanted, kept = dict[str, RecipeRule](), dict[str, float]()
    weights = {spellings.of(name): each.kg_per_m2 for name, each in config.materials.items() if each.kg_per_m2}
    for written, rule in rules.items():
        key = f"recipes.{name}.{written}" if name in config.recipes else f"recipe.{written}"
        material = spellings.of(written)
        if written not in spellings and written in renamed:
            raise PicklineError(
                f"{key}: the classifier renames these pieces, so the line finds {', '.join(materials)}.\n"
                f"Name those, or take {written} out of classifier.materials."
            )
        if written not in spellings:
            raise PicklineError(
                f"{key}: the model does not know this material. It finds {', '.join(materials)}.\n"
                "Correct the name, take it out of the recipe, or teach it with `pickline teach`."
            )
        if material in wanted or material in kept:
            raise PicklineError(f"{key}: {material} stands twice in the recipe. Keep one line for it.")
        if isinstance(rule, KeepConfig):
            kept[material] = rule.min_score
        elif not (rule.kg_per_m2 or material in weights) and any(each.payload_kg for each in config.picker):
            raise PicklineError(f"{key}.kg_per_m2 is missing. Give it, since a picker has a payload_kg.")
        else:
            wanted[material] = RecipeRule(rule.bin, rule.value, rule.kg_per_m2, rule.min_score)
    others = wanted.pop(OTHERS, None)
    if kept and not others:
        raise PicklineError(
            f'The recipe {name} keeps {next(iter(kept))}, but has no bin for the rest. Add "*" = {{ bin = 1 }}.'
        )
    return Recipe(name, wanted, kept, others, weights)
