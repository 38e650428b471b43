// The first screen: every camera's state, one camera large, and the last visits.
import { device, setVideoLost, today } from "./device.js";
import { empty, h, heading, setText, show, showOne } from "./dom.js";
import { addPersonButton } from "./enroll.js";
import { when } from "./format.js";
import { video } from "./video.js";
import { titleOf, visitList } from "./visits.js";

const LATEST = 8;
let selected = 0;

function describe({ up, faces, seen }) {
  if (!device.connected) return "Not connected";
  if (!up) return seen ? `Down since ${when(seen, today())}` : "Down: no picture yet";
  const words = faces.map(({ name, live, problem }) =>
    live === false ? "Held-up picture" : (name ?? (problem ? `Face ${problem.split(";")[0]}` : "Stranger")),
  );
  return words.join(", ") || "Nobody in view";
}

export function liveScreen() {
  const [stage, tiles, caption] = [
    h("div"),
    h("div.cameras", { role: "group", "aria-label": "Cameras" }),
    h("span.grow"),
  ];
  const [cameraName, arrival] = [h("strong"), h("p.unseen", { role: "status" })];
  const nothing = () => empty("clock", "No visits to show", h("a", { href: "#/history" }, "See what is kept"));
  const latest = visitList({ nothing, most: LATEST, level: "h3" });
  const watching = h("section.card.stage", stage, h("p.caption", cameraName, caption));
  const none = h("div.card", empty("camera", "No camera here", h("p", "This program serves the page only.")));
  const recent = h(
    "section.card",
    h("div.heading", h("h2", "Latest visits"), h("a", { href: "#/history" }, "See all")),
    latest.element,
  );
  let newest;

  function tile({ name, number }) {
    const onclick = () => ((selected = number), update());
    return h(
      "button.tile",
      { onclick },
      video(number, { fps: 0.5 }),
      h("span.grow", h("strong", name), h("span.detail")),
    );
  }

  function update() {
    const { cameras } = device.status;
    if (selected >= cameras.length) selected = 0;
    if (!cameras.length) setVideoLost(false);
    [watching.hidden, none.hidden] = [!cameras.length, cameras.length > 0];
    const named = cameras.map(({ name }, number) => ({ name, number }));
    showOne(stage, named[selected], ({ number }) =>
      video(number, { onstate: (state) => setVideoLost(state === "lost") }),
    );
    show(tiles, cameras.length > 1 ? named : [], tile);
    [...tiles.children].forEach((button, number) => {
      button.setAttribute("aria-pressed", number === selected);
      button.classList.toggle("down", !device.connected || !cameras[number].up);
      setText(button.querySelector(".detail"), describe(cameras[number]));
    });
    setText(cameraName, cameras[selected]?.name ?? "");
    setText(caption, cameras.length ? describe(cameras[selected]) : "");
  }

  async function refresh() {
    const [visit] = await latest.refresh();
    if (visit && newest !== undefined && visit.id !== newest) setText(arrival, `${titleOf(visit)} at ${visit.camera}`);
    newest = visit?.id ?? null;
  }

  const element = h(
    "div.stack",
    heading("Live", addPersonButton()),
    tiles,
    h("div.split", watching, none, recent),
    arrival,
  );
  return { title: "Live", element, update, refresh };
}
