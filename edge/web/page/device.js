// The device's status, asked for again and again. It raises "status" after each try, and "change" when the store has changed.
import { get, pause } from "./api.js";

const INTERVAL = 700; // milliseconds
export const PATIENCE = 3000; // without an answer, after which the page says that it is not connected

export const device = Object.assign(new EventTarget(), { status: null, connected: null, videoLost: false });

export const changed = () => device.dispatchEvent(new Event("change"));

export const today = () => device.status.today;

export function setVideoLost(lost) {
  if (device.videoLost === lost) return;
  device.videoLost = lost;
  device.dispatchEvent(new Event("status"));
}

// What was true when the tab was hidden is not shown as true when it comes back.
async function whenVisible() {
  while (document.hidden) {
    device.connected = null;
    device.dispatchEvent(new Event("status"));
    await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
  }
}

export async function follow() {
  for (;;) {
    const known = device.connected && device.status.stamp;
    const status = await get("status", {}, { patience: PATIENCE }).catch(() => null);
    const newDay = status?.today !== device.status?.today;
    Object.assign(device, { connected: Boolean(status), status: status ?? device.status });
    device.dispatchEvent(new Event("status"));
    if (status && (status.stamp !== known || newDay)) changed();
    await pause(INTERVAL);
    await whenVisible();
  }
}
