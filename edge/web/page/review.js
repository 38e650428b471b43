// What recent visits offer: near misses, new photos and strangers. Nothing changes until it is tapped.
import { get, post } from "./api.js";
import { correct, nameVisits } from "./corrections.js";
import { changed, today } from "./device.js";
import { task } from "./dialog.js";
import { empty, face, h, heading, show } from "./dom.js";
import { counted, when } from "./format.js";
import { sideBySide } from "./pickers.js";
import { toast } from "./toast.js";

const STRIP = 4; // faces on a card
const CARDS = 12; // in a section, until more are asked for

const ids = (visits) => visits.map(({ id }) => id);
const lastSeen = ([visit]) => [when(visit.began, today()), visit.camera].filter(Boolean).join(" · ");
const decline = (visits) => task(() => post("review/decline", { visits: ids(visits) }));

function strip(visits) {
  const shown = visits.length > STRIP ? visits.slice(0, STRIP - 1) : visits;
  const rest = visits.length - shown.length;
  return h(
    "div.strip",
    shown.map(({ picture }) => face(picture)),
    rest > 0 && h("span.face", `+${rest}`),
  );
}

function card(faces, title, detail, ...buttons) {
  const make = ([label, onclick], index) =>
    h(index ? "button" : "button.soft", { onclick, "aria-label": `${label}: ${title}, ${detail}` }, label);
  return h(
    "li.card.offer",
    faces,
    h("div", h("h3", title), h("span.detail", detail)),
    h("div.buttons", buttons.map(make)),
  );
}

// One tap names only a face that is on the card. The rest of its group are then offered in their turn.
function nearMiss({ visits, person }) {
  const shown = visits.slice(0, STRIP);
  const faces = [
    sideBySide([visits[0].picture, "This visit"], [person.picture, "Enrolled"]),
    shown.length > 1 && strip(shown.slice(1)),
  ];
  const detail = `${counted(shown.length, "visit")} · ${lastSeen(visits)}`;
  return card(
    faces,
    `Is this ${person.name}?`,
    detail,
    ["Yes", task(() => correct(shown, person.name))],
    ["No", decline(visits)],
  );
}

function newPhoto({ visits, person }) {
  const add = task(async () => {
    const { added } = await post("review/add", { visits: ids(visits), name: person.name });
    toast(added ? `Added to the photos of ${person.name}.` : `${person.name} has this photo already.`);
  });
  const faces = sideBySide([visits[0].picture, "This visit"], [person.picture, "Enrolled"]);
  return card(faces, `A new view of ${person.name}`, lastSeen(visits), ["Add photo", add], ["Skip", decline(visits)]);
}

function stranger({ visits }) {
  const title = `This face came ${["once", "twice"][visits.length - 1] ?? counted(visits.length, "time")}`;
  return card(strip(visits), title, lastSeen(visits), ["Name", task(() => nameVisits(visits))]);
}

function section(title, about, draw) {
  let most = CARDS;
  const list = h("ul.offers");
  const more = h("button", { onclick: () => ((most += 4 * CARDS), changed()) }, "Show more");
  const element = h(
    "section.stack",
    { hidden: true },
    h("div", h("h2", title), h("p.quiet", about)),
    list,
    h("div.foot", more),
  );
  const fill = (offers) => {
    show(list, offers.slice(0, most), draw);
    [element.hidden, more.hidden] = [!offers.length, offers.length <= most];
  };
  return { element, fill };
}

export function reviewScreen() {
  const misses = section(
    "Near misses",
    "Not named, but close to someone. A yes adds the face to their photos.",
    nearMiss,
  );
  const photos = section(
    "New photos",
    "Clear visits that differ from a person's photos. Each makes them easier to recognise.",
    newPhoto,
  );
  const strangers = section(
    "Strangers",
    "Grouped by face. Name a group once, and all its visits take the name.",
    stranger,
  );
  const waiting = h("p.quiet", { role: "status" }, "Comparing recent faces…");
  const about = h("p", "Strangers, near misses and better photos appear here as people come by.");
  const done = h("div.card", { hidden: true }, empty("spark", "Nothing to review", about));

  async function refresh() {
    const offers = await get("review");
    misses.fill(offers.strangers.filter(({ person }) => person));
    photos.fill(offers.photos);
    strangers.fill(offers.strangers.filter(({ person }) => !person));
    done.hidden = offers.strangers.length + offers.photos.length > 0;
    waiting.remove();
  }

  const sections = [misses, photos, strangers].map(({ element }) => element);
  return { title: "Review", element: h("div.stack.loose", heading("Review"), waiting, sections, done), refresh };
}
