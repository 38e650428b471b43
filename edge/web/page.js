// Names are only ever set as textContent or value, so they stay text.
const $ = (id) => document.getElementById(id);
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const photos = (count) => `${count} photo${count === 1 ? "" : "s"}`;
const drawn = {};
let toastTimer;

async function call(path, body) {
  const json = body && !(body instanceof FormData);
  const response = await fetch(`/api/${path}`, body && { method: "POST", body: json ? JSON.stringify(body) : body });
  if (response.status === 401) location.reload();
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function toast(text, bad = false) {
  Object.assign($("toast"), { textContent: text, className: bad ? "bad" : "", hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), bad ? 12000 : 4000);
}

// Resolves to the text typed (or true, for a question with no text), or to null when cancelled.
function ask(question, verb, text) {
  const typed = text !== undefined;
  $("question").textContent = question;
  $("yes").textContent = verb;
  Object.assign($("answer"), { value: text ?? "", hidden: !typed, required: typed });
  $("ask").returnValue = "";
  $("ask").showModal();
  return new Promise((done) => {
    $("ask").onclose = () => done($("ask").returnValue ? !typed || $("answer").value : null);
  });
}

const action = (job) => async (event) => {
  event.preventDefault();
  try {
    await job();
  } catch (error) {
    toast(sentence(error.message), true);
  }
  refresh();
};

async function enroll(path, body) {
  let result = await call(path, body);
  const causes = Object.entries(result.skipped).map(([source, cause]) => `${source}: ${cause.split(";")[0]}`);
  if (result.ticket && (await ask(`${sentence(causes.join("\n"))}.\n\nAdd as ${result.name} anyway?`, "Add anyway"))) {
    const more = await call("enroll/insist", { ticket: result.ticket });
    result = { ...more, added: result.added + more.added };
  }
  const lines = result.ticket ? causes : Object.entries(result.skipped).map((pair) => pair.join(": "));
  if (result.added) lines.unshift(`Added ${photos(result.added)} of ${result.name}.`);
  else if (result.repeated) lines.unshift(`${result.name} has these photos already.`);
  toast(lines.join("\n"), Object.keys(result.skipped).length > 0);
  if (result.added) $("name").value = "";
}

async function whileBusy(job) {
  const buttons = $("enroll").querySelectorAll("button");
  buttons.forEach((button) => (button.disabled = true));
  await job().finally(() => buttons.forEach((button) => (button.disabled = false)));
}

function row(picture, title, detail, buttons) {
  const item = $("row").content.firstElementChild.cloneNode(true);
  item.querySelector("img").src = picture;
  item.querySelector("strong").textContent = title;
  item.querySelector("span").textContent = detail;
  for (const [label, job] of Object.entries(buttons)) {
    item.append(Object.assign(document.createElement("button"), { textContent: label, onclick: action(job) }));
  }
  return item;
}

function visitRow({ id, name, time, camera }) {
  const disown = async () => {
    if (!(await ask(`Stop calling this face ${name}?`, "Yes, stop"))) return;
    await call(`visits/${id}/disown`, {});
    toast(`This face will not be called ${name} again.`);
  };
  const identify = async () => {
    const given = await ask("Who is this?", "Save", "");
    if (given) await enroll(`visits/${id}/name`, { name: given });
  };
  const when = new Date(time).toLocaleString([], { weekday: "short", hour: "2-digit", minute: "2-digit" });
  const buttons = name ? { "That is not me": disown } : { "Name": identify };
  return row(`/api/visits/${id}/thumbnail`, name ?? "Stranger", `${when} · ${camera}`, buttons);
}

function personRow({ name, photos: count }) {
  return row(`/api/portrait?${new URLSearchParams({ name })}`, name, photos(count), {
    async Rename() {
      const to = await ask(`A new name for ${name}`, "Rename", name);
      if (to) await call("rename", { name, to });
    },
    async Delete() {
      if (await ask(`Erase ${name} and their photos from this device?`, "Delete")) await call("remove", { name });
    },
  });
}

// Redraws only on a change, so that a tap is not lost and thumbnails do not flicker.
function draw(id, items, make) {
  const state = JSON.stringify(items);
  if (drawn[id] !== state) $(id).replaceChildren(...items.map(make));
  drawn[id] = state;
}

function describe(camera) {
  if (!camera.up) return "No picture from this camera. Trying again…";
  const words = camera.faces.map((face) => face.name ?? (face.problem ? `Face ${face.problem.split(",")[0]}` : "Stranger"));
  return words.join(" · ") || "Nobody in view";
}

function setHealth(text) {
  Object.assign($("health"), { textContent: text, className: text === "Live" ? "pill up" : "pill" });
}

// The device encodes video only while this is set, so a hidden tab lets go of it.
function watch(on) {
  const source = on ? `/live/${Math.max($("camera").selectedIndex, 0)}.mjpg` : "data:,";
  if ($("video").getAttribute("src") !== source) $("video").src = source;
}

async function refresh() {
  if (document.hidden) return watch(false);
  try {
    const { cameras, visits, enrolling } = await call("status");
    draw("camera", cameras.map(({ name }) => name), (name) => new Option(name, name));
    $("camera").hidden = cameras.length < 2;
    const camera = cameras[$("camera").selectedIndex];
    $("live").hidden = $("from-camera").hidden = !camera;
    setHealth(!camera || camera.up ? "Live" : "Camera lost");
    $("advice").textContent = enrolling?.advice ?? (camera ? describe(camera) : "");
    Object.assign($("progress"), { hidden: !enrolling, value: enrolling?.share ?? 0 });
    draw("visits", visits, visitRow);
    watch(Boolean(camera));
    const { people, total } = await call(`people?${new URLSearchParams({ q: $("search").value })}`);
    draw("people", people, personRow);
    draw("names", people, ({ name }) => new Option(name));
    $("total").textContent = total || "";
    $("search").hidden = total < 10 && !$("search").value;
  } catch {
    setHealth("Offline");
    watch(false);
  }
}

$("enroll").onsubmit = action(() => {
  if ($("from-camera").hidden) return $("photos").click();
  $("video").scrollIntoView({ behavior: "smooth", block: "nearest" });
  return whileBusy(() => enroll("enroll/camera", { name: $("name").value, camera: $("camera").value }));
});
$("from-photos").onclick = () => $("enroll").reportValidity() && $("photos").click();
$("photos").onchange = action(() => {
  const form = new FormData();
  for (const file of $("photos").files) form.append("photo", file);
  $("photos").value = "";
  return whileBusy(() => enroll(`enroll/upload?${new URLSearchParams({ name: $("name").value })}`, form));
});
$("camera").onchange = $("search").oninput = document.onvisibilitychange = refresh;
$("toast").onclick = () => ($("toast").hidden = true);

for (;;) {
  await refresh();
  await new Promise((done) => setTimeout(done, 600));
}
