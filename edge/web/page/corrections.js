// Saying whose a visit was: naming a stranger, "That is not me", and "That is someone else".
import { post } from "./api.js";
import { today } from "./device.js";
import { ask, save, task } from "./dialog.js";
import { face, h } from "./dom.js";
import { counted, when } from "./format.js";
import { askName, facePicker, sideBySide } from "./pickers.js";
import { toast } from "./toast.js";

const usable = (visit) => visit.enrollable;

export const undoMark = (mark) =>
  task(async () => {
    await post("corrections/undo", { mark });
    toast("Undone.");
  });

async function askAboutMisfiled({ holder, misfiled }, visit) {
  const describe = (_, index) => `Photo ${index + 1}`;
  const photos = facePicker(
    `Tick the photos that are not ${holder.name}`,
    misfiled,
    describe,
    ({ plainly }) => plainly,
  );
  const share = misfiled.length < holder.photos ? counted(misfiled.length, "photo") : "every photo";
  const text = `This face is like ${share} of ${holder.name}. Those that are ticked will be taken away. You can undo this on their page.`;
  const body = [h("div.row", face(visit.picture, "This visit"), h("p.grow", text)), photos.element];
  return ask("Was this face enrolled under the wrong name?", body, [{ label: "Continue", run: photos.chosen }]);
}

// Give these visits of one face this name, or with null take theirs away.
export async function correct(visits, name) {
  const change = { visits: visits.map(({ id }) => id), name };
  const [first] = visits;
  const preview = await save(() => post("corrections/preview", change));
  if (preview.unlike) {
    const faces = sideBySide([first.picture, "This visit"], [preview.unlike.picture, name]);
    await ask(
      `Is this really ${name}?`,
      [faces, h("p", "This face does not match their photos.")],
      [{ label: `Yes, it is ${name}` }],
    );
  }
  const take = preview.misfiled.length ? await askAboutMisfiled(preview, first) : [];
  const done = await save(() => post("corrections", { ...change, take }));
  const report = [
    `${counted(done.visits, "visit")} ${name ? `named ${name}` : `no longer named ${first.name}`}.`,
    done.added && `${counted(done.added, "photo")} added.`,
    done.taken && `${counted(done.taken, "photo")} taken from ${preview.holder.name}.`,
    !name && done.mark && "This face will not get that name again.",
  ];
  const undo = done.mark ? undoMark(done.mark) : task(() => correct([{ ...first, name }], first.name));
  toast(report.filter(Boolean).join(" "), { undo: !name && undo });
}

export async function nameVisits(visits) {
  const picker =
    visits.length > 1 && facePicker("Untick any that are someone else", visits, ({ began }) => when(began, today()));
  const note = visits.some(usable)
    ? `${picker ? "The clearest faces are" : "This face is"} added to their photos, so that they are recognised from now on.`
    : visits[0].kind === "spoof"
      ? "This was taken for a held-up picture. Naming it says that the person was there, and counts as their attendance."
      : "There is no usable picture of this visit, so only its name changes.";
  const { name } = await askName("Who is this?", {
    above: picker ? picker.element : h("div.faces", face(visits[0].picture, "This visit")),
    below: h("p.quiet", note),
    label: "Save",
    except: visits[0].name,
    check({ exists, alike }) {
      if (picker && !picker.chosen().length) throw new Error("tick at least one face");
      if (!exists && !alike.length && !visits.some(usable))
        throw new Error("without a usable picture, choose someone who is enrolled");
    },
  });
  await correct(picker ? visits.filter(({ id }) => picker.chosen().includes(id)) : visits, name);
}

export async function correctVisit(visit) {
  const text = `A correction changes this visit and the attendance${
    usable(visit) ? ", and this face no longer gets the name" : ""
  }.`;
  const next = await ask(`Not ${visit.name}?`, h("div.row", face(visit.picture, "This visit"), h("p.grow", text)), [
    { label: "That is not me", run: () => () => correct([visit], null) },
    { label: "That is someone else…", run: () => () => nameVisits([visit]) },
  ]);
  await next();
}
