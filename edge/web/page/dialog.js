// Whatever a user starts is a task, and only one runs at a time. A task asks its questions in the one dialog.
import { changed } from "./device.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { clearToast, toast } from "./toast.js";

const dialog = document.querySelector("dialog");
let running = null; // the task's AbortController
let saving = false;

const cancel = () => saving || running?.abort();
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  cancel();
});
addEventListener("hashchange", () => dialog.open && cancel());
dialog.addEventListener("close", () => dialog.open || cancel());

// An event handler that runs `job` with the signal that Cancel and Escape abort.
export const task = (job) => async () => {
  if (running) return toast("Still working on the last change. Try again in a moment.");
  const { signal } = (running = new AbortController());
  document.body.classList.add("busy");
  clearToast();
  try {
    await job(signal);
  } catch (error) {
    if (!signal.aborted) toast(sentence(error.message), { bad: true });
  } finally {
    running = null;
    dialog.close();
    dialog.replaceChildren();
    document.body.classList.remove("busy");
    changed();
  }
};

// Show a step that asks nothing. `exit` is the label of the button that cancels the task; null gives none.
export function present(title, body, { buttons = [], exit = "Cancel" } = {}) {
  running.signal.throwIfAborted();
  const head = h("h2", { id: "dialog-title", tabIndex: -1 }, title);
  const leave = exit && h("button", { type: "button", onclick: cancel }, exit);
  const form = h(
    "form.stack",
    { onsubmit: (event) => event.preventDefault() },
    head,
    body,
    h("div.buttons", buttons, leave),
  );
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
  (form.querySelector("[autofocus]") ?? head).focus();
  return form;
}

// Do something that cannot be called back, with every way out of the dialog shut meanwhile.
export async function save(work) {
  const focused = document.activeElement;
  const buttons = [...dialog.querySelectorAll("button:enabled")];
  const shut = (on) => {
    saving = on;
    buttons.forEach((button) => (button.disabled = on));
  };
  shut(true);
  try {
    return await work();
  } finally {
    shut(false);
    if (dialog.contains(focused)) focused.focus();
  }
}

// Resolves to what the chosen answer's `run` gives. If that fails, the question stays, with what was typed and the cause.
// Enter takes the first answer. `body` may be a function, which is given a way to answer from within it.
export function ask(title, body, answers = [], options = {}) {
  return new Promise((resolve, reject) => {
    const problem = h("p.problem", { role: "alert" });
    const answer = (run) =>
      save(async () => run?.()).then(resolve, (error) => (problem.textContent = sentence(error.message)));
    const buttons = answers.map(({ label, run, danger }, index) =>
      index
        ? h("button", { type: "button", onclick: () => answer(run) }, label)
        : h(danger ? "button.primary.danger" : "button.primary", label),
    );
    const form = present(title, [typeof body === "function" ? body(answer) : body, problem].flat(), {
      buttons,
      ...options,
    });
    form.addEventListener("submit", () => answers.length && answer(answers[0].run));
    running.signal.addEventListener("abort", () => reject(new Error("cancelled")));
  });
}

export const confirmDanger = (title, text, label, run) => ask(title, h("p", text), [{ label, run, danger: true }]);
