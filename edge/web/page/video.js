// One camera's picture. Frames are asked for one at a time, so the page always knows whether the picture is live.
import { pause, request } from "./api.js";
import { device, PATIENCE } from "./device.js";
import { h, setText } from "./dom.js";

const RETRY = 500; // milliseconds
const WORDS = { live: "", waiting: "Connecting…", down: "Camera down", lost: "Not connected" };

const read = async (response) => (response.status === 204 ? null : createImageBitmap(await response.blob()));

// It runs for as long as it is in the page. The device encodes a frame only when asked, so a hidden tab costs nothing.
export function video(number, { fps = 15, onstate } = {}) {
  const canvas = h("canvas", { role: "img", "aria-label": `View from ${device.status.cameras[number].name}` });
  const notice = h("span.notice");
  const element = h("span.video", canvas, notice);

  function enter(state) {
    element.dataset.state = state;
    setText(notice, WORDS[state]);
    if (element.isConnected) onstate?.(state);
  }

  async function next() {
    if (document.hidden || !element.offsetWidth) return "waiting";
    const frame = await request(`live/${number}.jpg`, { patience: PATIENCE, read });
    if (!frame) return "down";
    Object.assign(canvas, { width: frame.width, height: frame.height }).getContext("2d").drawImage(frame, 0, 0);
    frame.close();
    return "live";
  }

  async function play() {
    do {
      const paced = pause(1000 / fps);
      const state = await next().catch(() => "lost");
      enter(state);
      await (state === "live" ? paced : pause(RETRY));
    } while (element.isConnected);
  }

  enter("waiting");
  setTimeout(play); // by when the caller has put it in the page
  return element;
}
