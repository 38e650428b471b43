// One person: their photos, the faces that are not theirs, and their visits.
import { get, post, query, Unreachable } from "./api.js";
import { undoMark } from "./corrections.js";
import { ask, confirmDanger, task } from "./dialog.js";
import { empty, face, field, h, icon, show, showOne } from "./dom.js";
import { addPhotos } from "./enroll.js";
import { counted, personLink } from "./format.js";
import { askName, nameInput, sideBySide } from "./pickers.js";
import { toast } from "./toast.js";
import { visitList } from "./visits.js";

async function rename({ name }) {
  const input = nameInput(name);
  const run = () => post("person/rename", { name, to: input.value });
  const asked = ask(`Rename ${name}`, field("Name", input), [{ label: "Rename", run }]);
  input.select();
  await asked;
  location.replace(personLink(input.value));
}

async function merge(person) {
  const { name } = await askName(`Merge ${person.name} with`, {
    label: "Continue",
    except: person.name,
    check({ name, exists, alike }) {
      if (name === person.name || !(exists || alike.length)) throw new Error("choose another person who is enrolled");
    },
  });
  const both = [person, await get("person", { name })];
  const into = (keep, other) => ({
    label: `Keep the name ${keep.name}`,
    run: () => post("person/merge", { keep: keep.name, other: other.name }).then(() => keep.name),
  });
  const faces = sideBySide(...both.map(({ picture, name }) => [picture, name]));
  const text = h("p", "Their photos and visits become one person's. This cannot be undone.");
  const kept = await ask("Are these one person?", [faces, text], [into(...both), into(both[1], both[0])]);
  toast(`${kept} has the photos and visits of both.`);
  location.replace(personLink(kept));
}

async function remove({ name }) {
  const text = "Their name, photos, visits and attendance are erased from this device. This cannot be undone.";
  await confirmDanger(`Delete ${name}?`, text, "Delete", () => post("person/remove", { name }));
  toast(`${name} was erased.`);
  location.replace("#/people");
}

function photoTile({ id, picture, quality, number }) {
  const onclick = task(async () => {
    const run = () => post("photos/remove", { photo: id });
    await ask("Remove this photo?", h("div.faces", face(picture)), [{ label: "Remove", run, danger: true }]);
    toast("The photo was removed.");
  });
  return h(
    "li.photo",
    face(picture, `Photo ${number}`),
    h("button.corner", { onclick, "aria-label": `Remove photo ${number}` }, icon("cross")),
    h("progress", { max: 1, value: quality, "aria-hidden": true }),
    h("span.detail", `Quality ${Math.round(100 * quality)}%`),
  );
}

const markTile = ({ id, picture, was_photo, number }) =>
  h(
    "li.photo",
    face(picture, `Marked face ${number}`),
    h("span.detail", was_photo ? "Was a photo" : "From a visit"),
    h("button.small", { onclick: undoMark(id), "aria-label": `Undo marked face ${number}` }, "Undo"),
  );

const numbered = (items) => items.map((item, index) => ({ ...item, number: index + 1 }));

export function personScreen(name) {
  let person;
  const tool = (selector, label, job) => h(selector, { onclick: task((signal) => job(person, signal)) }, label);
  const [portrait, title, detail] = [h("div"), h("h1", { tabIndex: -1 }, name), h("span.detail")];
  const changes = [
    tool("button", "Rename", rename),
    tool("button", "Merge", merge),
    tool("button.danger", "Delete", remove),
  ];
  const add = tool("button.primary", [icon("plus"), "Add photos"], ({ name }, signal) => addPhotos(name, signal));
  const [tools, photos, marks, note] = [h("div.tools", add, changes), h("ul.photos"), h("ul.photos"), h("p.quiet")];
  const marked = h(
    "section.card.stack",
    h("div", h("h2", "That is not me"), h("p.quiet", "Faces like these do not get this name.")),
    marks,
  );
  const visits = visitList({
    filter: () => ({ person: name }),
    nothing: () => empty("clock", "No visits to show"),
    level: "h3",
  });
  const filtered = h("a", { href: `#/history${query({ person: name })}` }, "Filter");
  const seen = h("section.card", h("div.heading", h("h2", "Visits"), filtered), visits.element);
  const body = h(
    "div.split",
    { hidden: true },
    h("div.stack", h("section.card.stack", h("h2", "Photos"), photos, note), marked),
    seen,
  );
  tools.hidden = true;

  async function refresh() {
    try {
      [person] = await Promise.all([get("person", { name }), visits.refresh()]);
    } catch (error) {
      if (!(error instanceof Unreachable)) body.hidden = tools.hidden = true;
      throw error;
    }
    body.hidden = tools.hidden = false;
    title.textContent = person.name;
    detail.textContent = person.photos ? counted(person.photos, "photo") : "No photos, so not recognised";
    note.textContent = person.carried
      ? "The model's bundle carries this person. Its photos are not shown, and the name cannot be changed here."
      : "Quality is how much of a face a photo shows the model. Photos from different days work best.";
    changes.forEach((button) => (button.hidden = person.carried));
    marked.hidden = !person.marks.length;
    showOne(portrait, [person.picture], ([picture]) => face(picture));
    show(photos, numbered(person.samples), photoTile);
    show(marks, numbered(person.marks), markTile);
  }

  const head = h("div.heading", h("div.row.profile", portrait, h("div.grow", title, detail)), tools);
  return { title: name, element: h("div.stack", head, body), refresh };
}
