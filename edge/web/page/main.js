// The frame around the screens: which one is shown, when it is refreshed, and the device's health.
import { Unreachable } from "./api.js";
import { attendanceScreen } from "./attendance.js";
import { device, follow, setVideoLost } from "./device.js";
import { setText } from "./dom.js";
import { sentence } from "./format.js";
import { historyScreen } from "./history.js";
import { liveScreen } from "./live.js";
import { peopleScreen } from "./people.js";
import { personScreen } from "./person.js";
import { reviewScreen } from "./review.js";

// A screen has a `title`, an `element`, `refresh()` for when the store changes, and perhaps `update()` for each status.
const SCREENS = new Map([
  ["#/", liveScreen],
  ["#/history", historyScreen],
  ["#/review", reviewScreen],
  ["#/people", (given) => (given.get("name") ? personScreen(given.get("name")) : peopleScreen())],
  ["#/attendance", attendanceScreen],
]);
const RETRY = 2000; // milliseconds
const [health, trouble, signOut] = ["health", "trouble", "sign-out"].map((id) => document.getElementById(id));
let screen;

// One refresh at a time. Changes that come meanwhile cause one more.
async function refresh(own = screen) {
  if (!own || own !== screen) return;
  own.stale = true;
  if (own.refreshing) return;
  own.refreshing = true;
  while (own.stale && own === screen) {
    own.stale = false;
    const error = await own.refresh().then(
      () => null,
      (error) => error,
    );
    own.problem = error && !(error instanceof Unreachable) ? sentence(error.message) : "";
    if (error instanceof Unreachable && device.connected) setTimeout(refresh, RETRY, own);
  }
  own.refreshing = false;
  showHealth();
}

function navigate(moved) {
  if (!device.status) return;
  const [path, given] = location.hash.split(/\?(.*)/s);
  const known = SCREENS.has(path) ? path : "#/";
  screen = SCREENS.get(known)(new URLSearchParams(given));
  document.title = `${screen.title} · Pyraface`;
  document.querySelector("main").replaceChildren(screen.element);
  for (const link of document.querySelectorAll("nav a"))
    link.setAttribute("aria-current", link.hash === known && "page");
  setVideoLost(false);
  screen.update?.();
  refresh();
  if (!moved) return;
  screen.element.querySelector("h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function healthNow() {
  if (device.connected === null) return ["Connecting", ""];
  if (!device.connected || device.videoLost) return ["Not connected", "bad"];
  const { cameras } = device.status;
  const down = cameras.filter(({ up }) => !up).length;
  if (!down) return [cameras.length ? "Live" : "Connected", "good"];
  return [cameras.length > 1 ? `${down} of ${cameras.length} down` : "Camera down", "bad"];
}

function showHealth() {
  const [words, mood] = healthNow();
  setText(health, words);
  health.className = `pill ${mood}`;
  document.body.classList.toggle("offline", device.connected === false);
  signOut.hidden = !device.status?.locked;
  const offline = "Not connected. What you see may be out of date. Trying again…";
  setText(trouble, device.connected === false ? offline : (screen?.problem ?? ""));
}

device.addEventListener("status", () => {
  if (screen) screen.update?.();
  else navigate(false);
  showHealth();
});
device.addEventListener("change", () => refresh());
addEventListener("hashchange", navigate);
follow();
