// Stacked bars of outcomes over time, with the same numbers as a table.

/** @import {Bucket, Outcomes} from "./types.js" */
import { h } from "./dom.js";
import { table } from "./lists.js";
import { fold } from "./widgets.js";
import { date, label, number } from "./words.js";

const VERDICTS = /** @type {const} */ (["allow", "ask", "deny"]);
const TICKS = 4;

/**
 * The least round number that holds `most`, and that halves into a whole one.
 * @param {number} most
 */
function ceiling(most) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(Math.max(most, 1))));
  return Math.max(step, Math.ceil(most / step) * step);
}

/** @param {Outcomes} outcomes */
export function chart({ buckets, bucket_seconds }) {
  const total = (/** @type {Bucket} */ { allow, ask, deny }) => allow + ask + deny;
  const top = ceiling(Math.max(...buckets.map(total)));
  const isDays = bucket_seconds * buckets.length > 2 * 86400;

  const bar = (/** @type {Bucket} */ bucket) => {
    const counts = [...VERDICTS, /** @type {const} */ ("fault")].map(
      (name) => `${label(name)} ${number(bucket[name])}`,
    );
    const parts = VERDICTS.filter((name) => bucket[name] > 0).map((name) => {
      const part = h("i", { "data-tone": name });
      part.style.height = `${(100 * bucket[name]) / top}%`;
      return part;
    });
    // A fault counts under its verdict too, so it is a mark on the bar and no part of it.
    const mark = bucket.fault > 0 && h("b", { "data-tone": "fault" });
    return h("div", { title: `${date(bucket.start)}\n${counts.join("\n")}` }, parts, mark);
  };
  const tick = (/** @type {Bucket} */ { start }) =>
    h("span", {}, date(start, isDays ? { month: "short", day: "numeric" } : { timeStyle: "short" }));
  const ticks = buckets.filter((_, index) => index % (buckets.length / TICKS) === 0);

  const numbers = table({
    From: (/** @type {Bucket} */ bucket) => date(bucket.start),
    Allow: (bucket) => number(bucket.allow),
    Ask: (bucket) => number(bucket.ask),
    Deny: (bucket) => number(bucket.deny),
    Fault: (bucket) => number(bucket.fault),
  });
  buckets.filter((bucket) => total(bucket) + bucket.fault > 0).forEach(numbers.add);
  const scale = [top, top / 2, 0].map((value) => h("span", {}, number(value)));
  return [
    h(
      "div",
      { class: "chart", role: "img", "aria-label": "Allows, asks, denies and faults over time. The table follows." },
      h("div", { class: "scale" }, scale),
      h("div", { class: "bars" }, buckets.map(bar)),
      h("div", { class: "ticks" }, ticks.map(tick)),
    ),
    fold("As a table", numbers.element),
  ];
}
