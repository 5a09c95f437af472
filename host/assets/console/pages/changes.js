// The record of administrative changes.

/** @import {Change} from "../types.js" */
import { h } from "../dom.js";
import { paged, sheet, table } from "../lists.js";
import { code, empty, fold, heading, shown, time } from "../widgets.js";
import { label } from "../words.js";

export async function changes() {
  const list = table({
    Change: (/** @type {Change} */ { action, detail }) => {
      const details = shown(detail);
      return [h("strong", {}, label(action)), details && fold("Details", details)];
    },
    Of: ({ target, detail }) => [typeof detail?.name === "string" && h("p", {}, detail.name), code(target)],
    By: ({ by, by_name }) => h("span", { title: by }, by_name),
    When: ({ at }) => time(at),
  });
  return [
    heading("Changes", "Who changed what, the newest first."),
    sheet(await paged("/changes", {}, list, empty("No changes yet", "Every administrative change is recorded here."))),
  ];
}
