"""The config's recipes, checked against the materials that the line knows."""

from collections.abc import Sequence

from pickline.config.recipes import KeepConfig, MaterialConfig, Rule, TakeConfig
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.planning.recipe import OTHERS, MaterialDefaults, Recipe, RecipeRule


def recipes_of(config: Config, materials: Sequence[str]) -> dict[str, Recipe]:
    """`materials` are all that the line can call a piece. The recipes have each in that spelling."""
    defaults = _defaults(config, materials)
    recipes = {name: _recipe(config, materials, name, rules, defaults) for name, rules in config.all_recipes.items()}
    if config.armed and config.picker and not any(config.all_recipes.values()):
        raise PicklineError("The line is armed, but has no [recipe]. Add one, with a line such as brick = { bin = 1 }.")
    return recipes


def _defaults(config: Config, materials: Sequence[str]) -> dict[str, MaterialDefaults]:
    """A material that gives no weight, or no height, gets that of the line for all others."""
    spellings = Spellings([*materials, OTHERS])
    for name in config.materials:
        if name not in spellings:
            raise PicklineError(
                f"materials.{name}: the model does not know it. It finds {', '.join(materials)}.\n"
                "Correct the name, take the line out, or teach the material with `pickline teach`."
            )
    others = config.materials.get(OTHERS, MaterialConfig())
    defaults = {}
    for name, own in config.materials.items():
        weights = own if own.kg_per_m2 or own.kg_per_m3 else others
        defaults[spellings.of(name)] = MaterialDefaults(
            weights.kg_per_m2,
            weights.kg_per_m3,
            own.height_mm or others.height_mm,
            own_density=bool(own.kg_per_m3) and name != OTHERS,
        )
    return defaults


def _recipe(
    config: Config, materials: Sequence[str], name: str, rules: dict[str, Rule], defaults: dict[str, MaterialDefaults]
) -> Recipe:
    spellings = Spellings([*materials, OTHERS])
    wanted: dict[str, RecipeRule] = {}
    kept: dict[str, float] = {}
    for written, rule in rules.items():
        key = f"recipes.{name}.{written}" if name in config.recipes else f"recipe.{written}"
        if written not in spellings:
            raise _unknown_material(config, materials, key, written)
        material = spellings.of(written)
        if material in wanted or material in kept:
            raise PicklineError(f"{key}: {material} stands twice in the recipe. Keep one line for it.")
        if isinstance(rule, KeepConfig):
            kept[material] = rule.min_score
        else:
            _require_weight(config, key, rule, defaults.get(material) or defaults.get(OTHERS) or MaterialDefaults())
            wanted[material] = RecipeRule(rule.bin, rule.value, rule.kg_per_m2, rule.min_score)
    others = wanted.pop(OTHERS, None)
    if kept and not others:
        raise PicklineError(
            f'The recipe {name} keeps {next(iter(kept))}, but has no bin for the rest. Add "*" = {{ bin = 1 }}.'
        )
    return Recipe(name, wanted, kept, others, defaults)


def _unknown_material(config: Config, materials: Sequence[str], key: str, written: str) -> PicklineError:
    if config.classifier and written in Spellings(config.classifier.materials):
        return PicklineError(
            f"{key}: the classifier renames these pieces, so the line finds {', '.join(materials)}.\n"
            f"Name those, or take {written} out of classifier.materials."
        )
    return PicklineError(
        f"{key}: the model does not know this material. It finds {', '.join(materials)}.\n"
        "Correct the name, take it out of the recipe, or teach it with `pickline teach`."
    )


def _require_weight(config: Config, key: str, rule: TakeConfig, defaults: MaterialDefaults) -> None:
    """A payload can be kept to only if every piece gets a mass, also one whose height cannot be measured."""
    weighable = rule.kg_per_m2 or defaults.kg_per_m2 or (defaults.kg_per_m3 and defaults.height_mm)
    if not weighable and any(picker.payload_kg for picker in config.picker):
        raise PicklineError(
            f"{key}.kg_per_m2 is missing. Give it, since a picker has a payload_kg.\n"
            "Or give the material a kg_per_m3 and a height_mm under [materials]."
        )
