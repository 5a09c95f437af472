// The record of administrative changes.

/** @import {Account, Change} from "../types.js" */
import { all } from "../api.js";
import { h } from "../dom.js";
import { paged, sheet, table } from "../lists.js";
import { tenants } from "../session.js";
import { code, empty, fold, heading, shown, time } from "../widgets.js";
import { label } from "../words.js";

export async function changes() {
  const [accounts, known] = await Promise.all([/** @type {Promise<Account[]>} */ (all("/accounts")), tenants()]);
  const names = new Map([["operator", "The whole server"]]);
  for (const { id, name } of accounts) names.set(`account:${id}`, name);
  for (const { id, name } of known) names.set(`tenant:${id}`, name);
  const list = table({
    Change: (/** @type {Change} */ { action, detail }) => {
      const details = shown(detail);
      return [h("strong", {}, label(action)), details && fold("Details", details)];
    },
    Of: ({ target, detail }) => {
      const name = names.get(target);
      const part = typeof detail?.name === "string" && detail.name !== name && h("small", {}, detail.name);
      return [name ? h("span", { title: target }, name) : code(target), part];
    },
    By: ({ by, by_name }) => h("span", { title: by }, by_name),
    When: ({ at }) => time(at),
  });
  return [
    heading("Changes", "Who changed what, the newest first."),
    sheet(await paged("/changes", {}, list, empty("No changes yet", "Every administrative change is recorded here."))),
  ];
}
