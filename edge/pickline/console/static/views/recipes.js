// The Recipes view: what each recipe takes, and a form that changes one material's rule.
import { numberIn, words } from "../format.js";
import { Poller, request } from "../shared/connection.js";
import { $, dim, make, row } from "../shared/dom.js";
import { RequestError } from "../shared/http.js";
import { save, showMessage } from "../shared/save.js";
import { named, setOptions } from "../widgets.js";

const REFRESH_MS = 3000;
const OTHERS = "*";

const fields = $("rule").elements;

export class RecipesView {
  #recipes = {};
  /** That of the recipes from which the form was filled. */
  #revision = null;
  #latestRevision = null;
  #wantedMaterial = null;
  #poller = new Poller({
    path: () => "recipes",
    show: (content) => this.#show(content),
    everyMs: REFRESH_MS,
    region: $("recipes"),
  });

  constructor() {
    fields.recipe.onchange = () => this.#fillForm();
    fields.material.onchange = () => this.#fillForm();
    fields.treatment.onchange = showFields;
    $("rule").onsubmit = (event) => {
      event.preventDefault();
      save($("rule"), () => this.#save(), { onRefused: (error) => error.status === 409 && this.#reload() });
    };
  }

  open(parameters) {
    this.#wantedMaterial = parameters.get("material");
    this.#revision = null;
    showMessage($("rule"), "");
    this.#poller.start();
  }

  close() {
    this.#poller.stop();
  }

  #show({ recipes, materials, in_use, revision }) {
    this.#recipes = recipes;
    this.#latestRevision = revision;
    $("recipe-cards").replaceChildren(...Object.entries(recipes).map(([name, rules]) => card(name, rules, in_use)));
    setOptions(
      fields.recipe,
      Object.keys(recipes).map((name) => [name, name]),
    );
    setOptions(
      fields.material,
      [...materials, OTHERS].map((name) => [name, words(name)]),
    );
    if (this.#revision !== null) return;
    if (this.#wantedMaterial !== null && in_use in recipes) fields.recipe.value = in_use;
    if (materials.includes(this.#wantedMaterial)) fields.material.value = this.#wantedMaterial;
    this.#wantedMaterial = null;
    this.#fillForm();
  }

  #fillForm() {
    const rules = Object.entries(this.#recipes[fields.recipe.value]);
    const [, rule] = rules.find(([name]) => name.toLowerCase() === fields.material.value.toLowerCase()) ?? [];
    this.#revision = this.#latestRevision;
    fields.treatment.value = rule?.keep ? "keep" : "take";
    fields.bin.value = rule?.bin ?? "";
    fields.value.value = rule?.value ?? 1;
    fields.kg_per_m2.value = rule?.kg_per_m2 ?? "";
    showFields();
  }

  async #save() {
    const body = { recipe: fields.recipe.value, material: fields.material.value, ...ruleInForm() };
    await request("recipes/rule", { method: "PUT", body: { ...body, revision: this.#revision } });
    await this.#reload();
    return "Saved in the config. The line follows it now, with no restart.";
  }

  #reload() {
    this.#revision = null;
    return this.#poller.refresh();
  }
}

function showFields() {
  $("taking").hidden = fields.treatment.value !== "take";
}

function ruleInForm() {
  if (fields.treatment.value !== "take") return { keep: fields.treatment.value === "keep" };
  const bin = numberIn(fields.bin, "The bin");
  if (!Number.isInteger(bin)) throw new RequestError("Give the bin's number.", 422);
  return { bin, value: numberIn(fields.value, "The value") ?? 1, kg_per_m2: numberIn(fields.kg_per_m2, "The weight") };
}

function card(name, rules, inUse) {
  const what = (rule) => (rule.keep ? "kept on the belt" : `bin ${rule.bin} · value ${rule.value}`);
  const rows = Object.entries(rules).map(([material, rule]) => row(named(material), dim(what(rule))));
  const title = make("h2", {}, name === inUse ? `${name} (in use)` : name);
  return make("div", { className: "card" }, title, ...(rows.length ? rows : [dim("It takes nothing.")]));
}
