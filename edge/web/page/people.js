// Everyone, and a search for one of them.
import { get } from "./api.js";
import { changed, today } from "./device.js";
import { empty, face, h, heading, setText, show, showOne } from "./dom.js";
import { addPersonButton } from "./enroll.js";
import { counted, personLink, when } from "./format.js";

function personCard({ name, photos, picture, seen }) {
  const details = [photos ? counted(photos, "photo") : "No photos", seen && `Seen ${when(seen, today())}`];
  const text = h(
    "span.grow",
    h("strong", name),
    details.map((detail) => detail && h("span.detail", detail)),
  );
  return h("li", h("a.card.row.person", { href: personLink(name) }, face(picture), text));
}

function nobody({ total, meant }) {
  if (!total)
    return h("div.card", empty("person", "Nobody is enrolled yet", h("p", "Add a person from photos or at a camera.")));
  const links = meant.flatMap((name, index) => [index > 0 && " or ", h("a", { href: personLink(name) }, name)]);
  return h("div.card", empty("person", "No match", meant.length > 0 && h("p", "Did you mean ", links, "?")));
}

export function peopleScreen() {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search people", oninput: changed });
  const [list, foot, count] = [h("ul.people"), h("div", { role: "status" }), h("p.quiet", { role: "status" })];

  async function refresh() {
    const { people, found, total, meant } = await get("people", { q: search.value });
    show(list, people, personCard);
    showOne(foot, !found && { total, meant }, nobody);
    const number = found === 1 ? "1 person" : `${found.toLocaleString()} people`;
    setText(
      count,
      !found ? "" : found > people.length ? `The first ${people.length} of ${number}. Search for the others.` : number,
    );
  }

  return {
    title: "People",
    element: h("div.stack", heading("People", addPersonButton()), search, count, list, foot),
    refresh,
  };
}
