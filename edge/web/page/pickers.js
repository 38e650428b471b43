// Choosing a name, and choosing among faces.
import { get } from "./api.js";
import { ask } from "./dialog.js";
import { face, field, h, show } from "./dom.js";

const SUGGESTED = 6;

const personChip = (person, onclick) =>
  h("button.chip", { type: "button", onclick }, face(person.picture), h("span", person.name));

export const nameInput = (value = "") =>
  h("input", { value, required: true, autofocus: true, maxLength: 200, autocomplete: "off", autocapitalize: "words" });

// Resolves to { name, exists }. A new name that differs from someone's only in accents or punctuation is asked about.
export async function askName(title, { above, below, label, except, suggest = true, check }) {
  const input = nameInput();
  const chips = h("div.chips", { role: "group", "aria-label": "People who are enrolled" });
  const spell = async (name) => {
    const spelling = await get("spelling", { name });
    check?.(spelling);
    return spelling;
  };
  const body = (answer) => {
    input.oninput = async () => {
      const q = input.value;
      const { people } = await get("people", { q }).catch(() => ({ people: [] }));
      const others = people.filter(({ name }) => name !== except).slice(0, suggest || q.trim() ? SUGGESTED : 0);
      if (q === input.value)
        show(chips, others, (person) => personChip(person, () => answer(() => spell(person.name))));
    };
    input.oninput();
    return [above, field("Name", input), chips, below];
  };
  const typed = await ask(title, body, [{ label, run: () => spell(input.value) }]);
  if (!typed.alike.length) return typed;
  const answers = typed.alike.map(({ name }) => ({ label: `Yes, ${name}`, run: () => ({ name, exists: true }) }));
  answers.push({ label: `No, ${typed.name} is someone new`, run: () => typed });
  const faces = h(
    "div.faces",
    typed.alike.map(({ picture }) => face(picture)),
  );
  return ask(`Did you mean ${typed.alike.map(({ name }) => name).join(" or ")}?`, faces, answers);
}

// Faces with a tick box each. `chosen()` gives the ids of those that are ticked.
export function facePicker(legend, items, describe, ticked = () => true) {
  const boxes = items.map((item, index) =>
    h("input", { type: "checkbox", checked: ticked(item), "aria-label": describe(item, index) }),
  );
  const labels = items.map((item, index) => h("label.pick", boxes[index], face(item.picture)));
  return {
    element: h("fieldset", h("legend", legend), h("div.faces", labels)),
    chosen: () => items.filter((_, index) => boxes[index].checked).map(({ id }) => id),
  };
}

export const sideBySide = (...figures) =>
  h(
    "div.compare",
    figures.map(([picture, caption]) => h("figure", face(picture), h("figcaption", caption))),
  );
