// Adding photos to a person, from files or at a camera.
import { get, post, Unreachable } from "./api.js";
import { device } from "./device.js";
import { ask, present, save, task } from "./dialog.js";
import { face, h, icon, setText, show } from "./dom.js";
import { counted, sentence } from "./format.js";
import { askName, facePicker } from "./pickers.js";
import { video } from "./video.js";

const MAX_PHOTOS = 200;
const MAX_BYTES = 100 * 2 ** 20;
const WORDS = {
  waiting: "Waiting…",
  sending: "Sending…",
  found: "Face found",
  added: "Added",
  repeated: "Enrolled already",
};

function resultRow({ title, picture, state, reason }) {
  const words = state === "doubted" ? `Left out: ${reason}.` : (WORDS[state] ?? sentence(reason));
  return h(`li.row.${state}`, face(picture), h("div.grow", h("strong", title), h("span.detail", words)));
}

// Resolves to a list of files, or to a camera's number.
function askSource(name) {
  return ask(`Add photos of ${name}`, (answer) => {
    const files = h("input", { type: "file", accept: "image/*,.heic", multiple: true, hidden: true });
    files.onchange = () =>
      answer(() => {
        if (files.files.length > MAX_PHOTOS) throw new Error(`choose at most ${MAX_PHOTOS} photos at once`);
        return [...files.files];
      });
    const option = (symbol, title, detail, properties) =>
      h(
        "button.option",
        { type: "button", ...properties },
        icon(symbol),
        h("span.grow", h("strong", title), h("span.detail", detail)),
      );
    const cameras = device.status.cameras.map(({ name: camera, up }, number) =>
      option("camera", "Use the camera", up ? camera : `${camera} is down`, {
        disabled: !up,
        onclick: () => answer(() => number),
      }),
    );
    const upload = option("photo", "Choose photos", "Five from different days work best", {
      onclick: () => files.click(),
    });
    return [upload, ...cameras, files];
  });
}

async function upload(name, files, signal) {
  const rows = files.map((file, number) => ({ number, title: file.name, state: "waiting" }));
  const [list, count] = [h("ul.results"), h("p.quiet", { role: "status" })];
  const progress = h("progress", { max: files.length, value: 0, "aria-label": "Photos sent" });
  present(`Adding photos of ${name}`, [progress, count, list]);
  for (const row of rows) {
    row.state = "sending";
    setText(count, `Photo ${row.number + 1} of ${files.length}`);
    show(list, rows, resultRow);
    try {
      if (files[row.number].size > MAX_BYTES) throw new Error("larger than the limit of 100 MB; scale it down");
      Object.assign(row, await post("shots/upload", files[row.number], { signal }), { state: "found" });
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof Unreachable && !device.connected) throw error;
      Object.assign(row, { state: "refused", reason: error.message });
    }
    progress.value += 1;
  }
  show(list, rows, resultRow);
  return rows;
}

async function capture(name, number, signal) {
  const advice = h("p.advice", { role: "status" }, "Look at the camera");
  const progress = h("progress", { max: 1, value: 0, "aria-label": "Views taken" });
  const follow = () => {
    const { enrolling } = device.status;
    if (enrolling) setText(advice, enrolling.advice);
    progress.value = enrolling?.share ?? progress.value;
  };
  const camera = device.status.cameras[number].name;
  present(`Adding ${name} at ${camera}`, [video(number), progress, advice]);
  device.addEventListener("status", follow);
  try {
    const { shots } = await post("shots/capture", { camera }, { signal });
    return shots.map((shot, index) => ({ ...shot, title: `View ${index + 1}` }));
  } finally {
    device.removeEventListener("status", follow);
  }
}

async function enroll(name, rows, sure) {
  if (!rows.length) return;
  const { results } = await post("enroll", { name, shots: rows.map(({ id }) => id), sure });
  rows.forEach((row) => Object.assign(row, results[row.id]));
}

async function askAboutDoubts(name, doubted) {
  const person = await get("person", { name }).catch(() => null);
  const picker = facePicker(
    `Tick those that are ${name}`,
    doubted,
    ({ title }) => title,
    () => false,
  );
  const reasons = [...new Set(doubted.map(({ reason }) => sentence(reason)))].join(" ");
  const about = h("div.row", person?.picture && face(person.picture, `${name}, as enrolled`), h("p.grow", reasons));
  const add = () => {
    if (!picker.chosen().length) throw new Error("tick the photos to add, or leave them out");
    return enroll(
      name,
      doubted.filter(({ id }) => picker.chosen().includes(id)),
      true,
    );
  };
  const answers = [{ label: "Add those ticked", run: add }, { label: "Leave them out" }];
  await ask(`Is this really ${name}?`, [about, picker.element], answers, { exit: null });
}

export async function addPhotos(name, signal) {
  const source = await askSource(name);
  const rows = await (Array.isArray(source) ? upload : capture)(name, source, signal);
  signal.throwIfAborted();
  await save(() =>
    enroll(
      name,
      rows.filter(({ id }) => id),
      false,
    ),
  );
  const doubted = rows.filter(({ state }) => state === "doubted");
  if (doubted.length) await askAboutDoubts(name, doubted);
  const added = rows.filter(({ state }) => state === "added").length;
  const title = added ? `Added ${counted(added, "photo")} of ${name}` : "No photo was added";
  await ask(title, h("ul.results", rows.map(resultRow)), [{ label: "Done" }], { exit: null });
}

export function addPersonButton() {
  const onclick = task(async (signal) => {
    const { name } = await askName("Add a person", { label: "Continue", suggest: false });
    await addPhotos(name, signal);
  });
  return h("button.primary", { onclick }, icon("plus"), "Add a person");
}
