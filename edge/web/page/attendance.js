// Who came on which day, from when to when, and who did not.
import { get, post, query, request } from "./api.js";
import { changed, today } from "./device.js";
import { ask, task } from "./dialog.js";
import { empty, field, h, heading, icon, show, showOne } from "./dom.js";
import { addDays, clock, dayName, duration, personLink, weekday } from "./format.js";

const OPEN_DAYS = 2; // the others are drawn when they are opened
const CORRECTED = { times: "Set by hand", name: "Name corrected" };
const RANGES = {
  Today: (day) => [day, day],
  "This week": (day) => [addDays(day, -weekday(day)), day],
  "Last week": (day) => [addDays(day, -weekday(day) - 7), addDays(day, -weekday(day) - 1)],
  "This month": (day) => [`${day.slice(0, 8)}01`, day],
};

const hours = (number) => (number ? duration(Math.max(Math.round(number * 60), 1) * 60) : "0 min");
const minutes = (time) => time?.slice(11, 16) ?? "";
const shareOfDay = (time) => (time.slice(11, 13) * 60 + Number(time.slice(14, 16))) / 1440;

function correctDay({ name, date, first_seen, last_seen, status, corrected }) {
  const [first, last] = [first_seen, last_seen].map((time) =>
    h("input", { type: "time", required: true, value: minutes(time) }),
  );
  const set = (times) => post("attendance", { name, date, times });
  const answers = [
    { label: "Save", run: () => set(`${first.value}-${last.value}`) },
    status === "present" && { label: "Mark absent", run: () => set("absent") },
    corrected === "times" && { label: "Back to what was recorded", run: () => set("recorded") },
  ];
  const note = h(
    "p.quiet",
    "The day is marked as set by hand, here and in the CSV. The visits stay as they were recorded.",
  );
  const times = h("div.filters", field("First in", first), field("Last out", last));
  return ask(`${name}: ${dayName(date, today())}`, [times, note], answers.filter(Boolean));
}

function timeline({ first_seen, hours }) {
  const bar = h("span");
  Object.assign(bar.style, { left: `${100 * shareOfDay(first_seen)}%`, width: `${(100 * hours) / 24}%` });
  return h("span.timeline", bar);
}

const table = (selector, titles) =>
  h(
    selector,
    h(
      "thead",
      h(
        "tr",
        titles.map((title) => h("th", { scope: "col" }, title)),
      ),
    ),
    h("tbody"),
  );
const nameCell = (name, ...more) => h("th", { scope: "row" }, h("a", { href: personLink(name) }, name), ...more);

function dayRow(row) {
  const onclick = task(() => correctDay(row));
  const edit = h("button.plain.square", { onclick, "aria-label": `Correct the day of ${row.name}` }, icon("pencil"));
  const cells =
    row.status === "present"
      ? [
          h("td", clock(row.first_seen)),
          h("td", clock(row.last_seen)),
          h("td", hours(row.hours)),
          h("td.wide", timeline(row)),
        ]
      : [h("td", { colSpan: 4 }, h("span.tag.away", "Absent"))];
  return h(
    "tr",
    nameCell(row.name, row.corrected && h("span.tag", CORRECTED[row.corrected])),
    cells,
    h("td.edit", edit),
  );
}

const totalRow = ({ name, present, absent, sum }) =>
  h("tr", nameCell(name), h("td", present), h("td", absent), h("td", hours(sum)));

// A card that folds, and draws its rows only while it is open.
function fold(title, sheet, draw, open) {
  const summary = h("span.detail");
  const element = h("details.card", { open }, h("summary", h("h2", title), summary), sheet);
  let rows = [];
  element.ontoggle = () => show(sheet.tBodies[0], element.open ? rows : [], draw);
  element.fill = (text, given) => {
    [summary.textContent, rows] = [text, given];
    element.ontoggle();
  };
  return element;
}

function grouped(rows, key) {
  const groups = new Map();
  for (const row of rows) (groups.get(row[key]) ?? groups.set(row[key], []).get(row[key])).push(row);
  return [...groups];
}

const having = (rows, status) => rows.filter((row) => row.status === status);

function totalsOf([name, days]) {
  const sum = days.reduce((total, day) => total + day.hours, 0);
  return { name, present: having(days, "present").length, absent: having(days, "absent").length, sum };
}

export function attendanceScreen(given) {
  const [from, to] = ["from", "to"].map((end) =>
    h("input", { type: "date", value: given.get(end) ?? today(), onchange: choose }),
  );
  const range = () => ({ from: from.value || today(), to: to.value || today() });

  function choose() {
    history.replaceState(null, "", `#/attendance${query(range())}`);
    changed();
  }

  const presets = Object.entries(RANGES).map(([label, days]) =>
    h("button.chip", { onclick: () => (([from.value, to.value] = days(today())), choose()) }, label),
  );
  const download = task(async () => {
    const file = await request(`api/attendance.csv${query(range())}`, { read: (response) => response.blob() });
    const link = h("a", {
      href: URL.createObjectURL(file),
      download: `attendance-${range().from}-to-${range().to}.csv`,
    });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
  const totals = fold("Totals", table("table.sheet", ["Name", "Days in", "Days absent", "Hours"]), totalRow, true);
  const [days, foot] = [h("div.stack"), h("div")];
  const titles = () => [
    "Name",
    "First in",
    "Last out",
    "Hours",
    h("span.unseen", "Timeline"),
    h("span.unseen", "Correct"),
  ];
  totals.hidden = true;

  async function refresh() {
    const preset = Object.values(RANGES).findIndex((days) => `${days(today())}` === `${Object.values(range())}`);
    presets.forEach((button, index) => button.setAttribute("aria-pressed", index === preset));
    const sheet = await get("attendance", range()).catch((error) => {
      totals.hidden = days.hidden = true;
      throw error;
    });
    const rows = sheet.rows.map((row) =>
      Object.fromEntries(sheet.columns.map((column, index) => [column, row[index]])),
    );
    const byDay = grouped(rows, "date").reverse();
    const dates = byDay.map(([date]) => date);
    show(days, dates, (date) =>
      fold(dayName(date, today()), table("table.sheet.daily", titles()), dayRow, dates.indexOf(date) < OPEN_DAYS),
    );
    byDay.forEach(([, ofDay], index) => {
      const [present, absent] = [having(ofDay, "present"), having(ofDay, "absent")];
      days.children[index].fill(`${present.length} in · ${absent.length} absent`, [...present, ...absent]);
    });
    [days.hidden, totals.hidden] = [false, byDay.length < 2];
    totals.fill(
      `${byDay.length} days`,
      grouped(rows, "name")
        .map(totalsOf)
        .sort((a, b) => a.name.localeCompare(b.name)),
    );
    const about = h("p", "Attendance covers enrolled people, on the days for which visits are kept.");
    showOne(foot, !rows.length, () => h("div.card", empty("calendar", "Nothing for these days", about)));
  }

  const top = heading("Attendance", h("button", { onclick: download }, icon("download"), "CSV"));
  const choice = h("div.range", h("div.filters", field("From", from), field("To", to)), h("div.chips", presets));
  return { title: "Attendance", element: h("div.stack", top, choice, totals, days, foot), refresh };
}
