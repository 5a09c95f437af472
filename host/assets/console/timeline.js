// Journal entries by day, with the explanation of the chosen one beside them.

/** @import {Query} from "./api.js" */
/** @import {Entry, Explanation, Page} from "./types.js" */
import { get, path } from "./api.js";
import { fill, h } from "./dom.js";
import { explanationView } from "./explanation.js";
import { paged, sheet } from "./lists.js";
import { badge, loading, notice, phrase, time, toDecision } from "./widgets.js";
import { cause, date, label } from "./words.js";

/** As in pages.css. On a narrower screen, an entry opens as a page of its own. */
const hasRoomBeside = matchMedia("(min-width: 1100px)");

/** @type {(sdi: string, person: number | null) => Promise<HTMLElement[]>} */
export async function explain(sdi, person) {
  /** @type {Page<Explanation>} */
  const { items } = await get(path`/decisions/${sdi}`);
  return items.filter((item) => person === null || item.person === person).map(explanationView);
}

/** @param {Entry} entry */
function line({ name, target, verdict, basis, fault, message, answer, subject, agent, at }) {
  const isAct = verdict !== null;
  const outcome = verdict ?? answer;
  return [
    outcome ? badge(outcome) : badge("event"),
    h(
      "div",
      {},
      h(
        "p",
        {},
        h("strong", {}, isAct && target ? target : label(name)),
        target && (!isAct || name !== "permission") && h("span", { class: "quiet" }, isAct ? label(name) : target),
        basis === "remembered" && badge("remembered"),
        fault && badge("fault"),
      ),
      h(
        "small",
        {},
        h("span", {}, subject),
        (message ?? agent) && [" · ", message ? phrase(message) : h("span", {}, agent)],
      ),
    ),
    time(at, { timeStyle: "short" }),
  ];
}

/** @type {(query: Query, whenEmpty: HTMLElement) => Promise<HTMLElement>} */
export async function timeline(query, whenEmpty) {
  const list = h("ol", { class: "timeline" });
  const panel = h("aside", { "aria-label": "Explanation", tabindex: -1 });
  /** @type {(() => Promise<void>) | undefined} */
  let showFirst;
  let lastDay = "";

  /** @type {(anchor: HTMLElement, sdi: string, person: number) => Promise<void>} */
  async function show(anchor, sdi, person) {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    anchor.ariaCurrent = "true";
    fill(panel, sheet(loading()));
    const explained = await explain(sdi, person).catch((error) => notice("bad", cause(error)));
    if (anchor.ariaCurrent) fill(panel, explained);
  }

  /** @param {Entry} entry */
  function add(entry) {
    const { sdi, person } = entry;
    const day = date(entry.at, { dateStyle: "full" });
    if (day !== lastDay) list.append(h("li", { class: "day" }, (lastDay = day)));
    if (sdi === null) return list.append(h("li", {}, h("div", { class: "entry" }, line(entry))));
    const anchor = h("a", { class: "entry", href: toDecision({ sdi, person }) }, line(entry));
    anchor.addEventListener("click", (event) => {
      if (!hasRoomBeside.matches || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      show(anchor, sdi, person);
    });
    // The panel follows the whole list in the tab order, so a key leads there, and Escape back.
    anchor.addEventListener("keydown", ({ key }) => key === "ArrowRight" && panel.focus());
    showFirst ??= () => show(anchor, sdi, person);
    list.append(h("li", {}, anchor));
  }

  panel.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") /** @type {HTMLElement | null} */ (list.querySelector("[aria-current]"))?.focus();
  });
  const entries = sheet(await paged("/journal", query, { element: list, add }, whenEmpty));
  if (!showFirst) return entries;
  if (hasRoomBeside.matches) await showFirst();
  return h("div", { class: "split" }, entries, panel);
}
