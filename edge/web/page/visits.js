// A list of visits, grouped by day, that loads more when asked and keeps its place when it is refreshed.
import { get } from "./api.js";
import { correctVisit, nameVisits } from "./corrections.js";
import { changed, today } from "./device.js";
import { task } from "./dialog.js";
import { face, h, show, showOne } from "./dom.js";
import { clock, dayName, dayOf, duration, personLink } from "./format.js";

export const titleOf = ({ name, kind, resembles }) =>
  name ?? (kind !== "spoof" ? "Stranger" : resembles ? `Held-up picture of ${resembles}` : "Held-up picture");

function visitRow(visit) {
  const { name, began, camera, seconds } = visit;
  const title = name ? h("a", { href: personLink(name) }, name) : titleOf(visit);
  const detail = [clock(began), camera, seconds > 0 && duration(seconds), visit.live && "live"].filter(Boolean).join(" · ");
  const label = name ? "Wrong?" : "Name";
  const onclick = task(() => (name ? correctVisit(visit) : nameVisits([visit])));
  return h(
    `li.row.visit.${visit.kind}`,
    face(visit.picture),
    h("div.grow", h("strong", title), h("span.detail", detail), visit.corrected && h("span.tag", "Corrected")),
    h(
      name ? "button.small.plain" : "button.small",
      { onclick, "aria-label": `${label} ${titleOf(visit)}, ${clock(began)}` },
      label,
    ),
  );
}

// `filter()` gives the query, and `nothing()` what to show where it finds no visit. With `most`, there is no more to load.
export function visitList({ filter = () => ({}), nothing, most, level = "h2" }) {
  const [days, foot] = [h("div.days"), h("div.foot")];
  let pages = 1;
  let asked;

  const moreButton = () => h("button", { onclick: () => ((pages += 1), changed()) }, "Show earlier visits");

  async function refresh() {
    const query = filter();
    if (asked !== JSON.stringify(query)) [pages, asked] = [1, JSON.stringify(query)];
    const visits = [];
    let before;
    for (let page = 0; page < pages && before !== null; page++) {
      const answer = await get("visits", { ...query, before });
      visits.push(...answer.visits);
      before = answer.more;
    }
    const byDay = new Map();
    for (const visit of visits.slice(0, most)) {
      byDay.set(dayOf(visit.began), [...(byDay.get(dayOf(visit.began)) ?? []), visit]);
    }
    const titles = [...byDay.keys()].map((day) => dayName(day, today()));
    show(days, titles, (title) => h("section", h(`${level}.day`, title), h("ul.visits")));
    [...byDay.values()].forEach((ofDay, index) => show(days.children[index].lastChild, ofDay, visitRow));
    if (visits.length) showOne(foot, !most && before && "more", moreButton);
    else showOne(foot, asked, nothing);
    return visits;
  }

  return { element: h("div", days, foot), refresh };
}
