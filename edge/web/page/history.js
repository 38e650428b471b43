// Every visit that is kept, filtered, and what is kept for how long.
import { get, post, query } from "./api.js";
import { changed } from "./device.js";
import { confirmDanger, task } from "./dialog.js";
import { empty, field, h, heading, setText, show, showOne } from "./dom.js";
import { counted } from "./format.js";
import { toast } from "./toast.js";
import { visitList } from "./visits.js";

const KINDS = { recognized: "Recognised", unknown: "Strangers", spoof: "Held-up pictures" };

function whatIsKept({ visits, pictures, strangers, days, stranger_days }) {
  const period = days === null ? "until a period is set" : `for ${counted(days, "day")}`;
  const lines = [
    visits
      ? `Each visit's name, time and camera are kept ${period}.`
      : `No new visits are kept. Earlier ones stay ${period}.`,
    pictures
      ? `A small picture of the face is kept with each visit. A stranger's is erased after ${counted(stranger_days, "day")}.`
      : "No pictures are kept with new visits.",
    strangers && `A picture of each stranger is also saved in a folder, ${period}.`,
    "Enrolled photos stay until you remove them. All of this is stored on the device.",
  ];
  return h(
    "ul.facts",
    lines.filter(Boolean).map((line) => h("li", line)),
  );
}

const inBrief = ({ visits, pictures, days }) =>
  visits
    ? `Visits${days === null ? "" : ` for ${counted(days, "day")}`}, ${pictures ? "with" : "without"} pictures`
    : "No visits";

function eraseButton(what, text) {
  const onclick = task(async () => {
    await confirmDanger(`Erase all ${what}?`, `${text} This cannot be undone.`, "Erase", () =>
      post("history/erase", { what }),
    );
    toast(`All ${what} were erased.`);
  });
  return h("button.small.danger", { onclick }, `Erase all ${what}`);
}

export function historyScreen(given) {
  const controls = { person: h("select"), camera: h("select"), kind: h("select"), until: h("input", { type: "date" }) };
  const chosen = Object.fromEntries(Object.keys(controls).map((key) => [key, given.get(key) ?? ""]));
  for (const [key, control] of Object.entries(controls)) {
    control.value = chosen[key];
    control.onchange = () => {
      chosen[key] = control.value;
      history.replaceState(null, "", `#/history${query(chosen)}`);
      changed();
    };
  }

  function offer(key, all, values, label = (value) => value) {
    show(
      controls[key],
      [...new Set(["", ...values, chosen[key]])],
      (value) => new Option(value ? label(value) : all, value),
    );
    controls[key].value = chosen[key];
  }

  const nothing = () =>
    query(chosen)
      ? empty("clock", "No match", h("p", "No visit passes these filters."))
      : empty("clock", "No visits to show");
  const list = visitList({ filter: () => ({ ...chosen }), nothing });
  const [brief, facts] = [h("span.detail"), h("div")];

  async function refresh() {
    const [{ keeping, people, cameras, kinds }] = await Promise.all([get("history"), list.refresh()]);
    offer("person", "Everyone", people);
    offer("camera", "All cameras", cameras);
    offer("kind", "All kinds", ["recognized", "unknown", ...kinds], (kind) => KINDS[kind] ?? kind);
    setText(brief, inBrief(keeping));
    showOne(facts, keeping, whatIsKept);
  }

  const labels = { person: "Person", camera: "Camera", kind: "Kind", until: "Up to" };
  const filters = h(
    "div.filters",
    { role: "search" },
    Object.entries(labels).map(([key, label]) => field(label, controls[key])),
  );
  const erasers = h(
    "div.tools",
    eraseButton("pictures", "The pictures of all visits go. Their names and times, and enrolled photos, stay."),
    eraseButton("visits", "The history and the attendance go. People and their photos stay."),
  );
  const kept = h("details.card", h("summary", "What is kept", brief), h("div.stack", facts, erasers));
  return {
    title: "History",
    element: h("div.stack", heading("History"), kept, filters, h("div.card", list.element)),
    refresh,
  };
}
