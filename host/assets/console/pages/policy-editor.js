// Edit rules or upload a policy, see its backtest, then activate it.

/** @import {Component, Revision, RevisionSummary, Totals, Visit} from "../types.js" */
/** @import {Draft} from "./policy-draft.js" */
import { all, call, get, path } from "../api.js";
import { backtest, backtestSummary } from "../backtest.js";
import { fill, h, inert } from "../dom.js";
import { action, dialog, field, input, select, textarea, toast, whileBusy } from "../forms.js";
import { homeScope } from "../session.js";
import { block, empty, heading, notice, quiet, row, section, to } from "../widgets.js";
import { cause } from "../words.js";
import { componentName, scopeChoices } from "./policies.js";
import { BUILTIN, candidateOf, draftOf, drafts } from "./policy-draft.js";

/** Handed over in memory: in the address, a link could slip a rule into somebody's editor. */
let suggestedRule = "";

/** @type {(scope: string, rule: string) => Promise<void>} */
export async function editWithRule(scope, rule) {
  /** @type {RevisionSummary[]} */
  const bound = await all(path`/scopes/${scope}/bindings`);
  const decider = bound.find(({ role }) => role === "decider");
  suggestedRule = rule;
  location.hash = to("/policies/edit", decider ? { scope, revision: decider.id } : { scope, role: "decider" });
}

/** @param {Draft} draft */
function takeSuggestion(draft) {
  const rule = suggestedRule;
  suggestedRule = "";
  if (!rule) return null;
  if (draft.component !== BUILTIN || draft.format !== "toml") {
    return [notice("info", "This policy is not built-in rules in TOML, so this rule was not added:"), block(rule)];
  }
  draft.text = `${draft.text.trimEnd()}\n\n${rule}`;
  return notice(
    "info",
    "The rule is added at the end. Any matching rule that asks or denies still wins over an allow.",
  );
}

/** @type {(text: string, accept: string, take: (file: File) => Promise<void>, report: (cause: string) => void) => HTMLElement[]} */
function filePicker(text, accept, take, report) {
  const picker = h("input", { type: "file", accept, hidden: true });
  const button = h("button", { type: "button", class: "small", click: () => picker.click() }, text);
  picker.addEventListener("change", async () => {
    const file = picker.files?.[0];
    if (file) await whileBusy(button, () => take(file), report);
    picker.value = "";
  });
  return [button, picker];
}

/**
 * The controls, which write to `draft` and then call `changed`.
 * @type {(scope: string, draft: Draft, revision: Revision | null, changed: () => void) => Promise<HTMLFormElement>}
 */
async function controls(scope, draft, revision, changed) {
  const route = path`/scopes/${scope}/components`;
  /** @type {Component[]} */
  const stored = await all(route);
  const known = new Map([[BUILTIN, "Built-in rules"]]);
  const nameOf = (/** @type {Component} */ { name, digest }) => `${name ?? "Unnamed"} (${digest.slice(0, 8)})`;
  for (const component of stored) known.set(component.digest, nameOf(component));
  if (revision && !known.has(draft.component)) known.set(draft.component, componentName(revision));

  const inputs = {
    name: input({ value: draft.name, required: true, readonly: !!revision, pattern: "[A-Za-z0-9][\\w.\\-]*" }),
    component: select([...known], draft.component),
    on_fault: select(Object.entries({ ask: "Ask the person", deny: "Deny" }), draft.on_fault),
    format: select(Object.entries({ toml: "TOML", json: "JSON", text: "Text, as for Cedar or Rego" }), draft.format),
    text: textarea(draft.text, { class: "mono editor", rows: 15, wrap: "off" }),
  };
  const problem = h("div");
  // Spelling them out in the editor could change what the settings mean.
  const hidden = notice("warn", "These settings hold invisible characters that can hide or reorder text.");
  const sync = () => {
    for (const [member, control] of Object.entries(inputs)) Reflect.set(draft, member, control.value);
    hidden.hidden = inert(draft.text) === draft.text;
    fill(problem);
    changed();
  };
  const upload = async (/** @type {File} */ file) => {
    fill(problem, notice("info", "Compiling. A large component takes a minute or two."));
    /** @type {Component} */
    const component = await call("POST", route, { query: { name: file.name }, body: file });
    if (!known.has(component.digest))
      inputs.component.append(h("option", { value: component.digest }, nameOf(component)));
    known.set(component.digest, nameOf(component));
    inputs.component.value = component.digest;
    sync();
    toast("Uploaded. It serves once you activate it.");
  };
  const open = async (/** @type {File} */ file) => {
    inputs.text.value = await file.text();
    inputs.format.value = /\.(toml|json)$/.exec(file.name.toLowerCase())?.[1] ?? "text";
    sync();
  };
  const report = (/** @type {string} */ text) => fill(problem, notice("bad", text));
  hidden.hidden = inert(draft.text) === draft.text;
  return h(
    "form",
    { class: "card stack", input: sync, submit: (event) => event.preventDefault() },
    h(
      "div",
      { class: "columns" },
      field("Name", inputs.name),
      field("Component", inputs.component),
      field("On a fault", inputs.on_fault),
      field("Format", inputs.format),
    ),
    row(
      filePicker("Upload a component", ".wasm", upload, report),
      filePicker("Open a settings file", "", open, report),
    ),
    problem,
    field("Settings", inputs.text),
    hidden,
  );
}

/** @param {Visit} visit */
export async function policyEditor({ query, signal, reload }) {
  const [scope, id, address] = [query.get("scope") ?? homeScope() ?? "", query.get("revision"), location.hash];
  const [revision, bound, scopes] = await Promise.all([
    id ? /** @type {Promise<Revision>} */ (get(path`/scopes/${scope}/revisions/${id}`)) : null,
    /** @type {Promise<RevisionSummary[]>} */ (all(path`/scopes/${scope}/bindings`)),
    scopeChoices(scope),
  ]);
  const role = revision?.role ?? (query.get("role") === "guardrail" ? "guardrail" : "decider");
  const original = draftOf(revision, role);
  const draft = drafts.get(address) ?? { ...original };
  const suggestion = takeSuggestion(draft);

  const output = h("div", { class: "stack", "aria-live": "polite" });
  const period = select(Object.entries({ 7: "Last 7 days", 30: "Last 30 days", all: "The whole journal" }), "30");
  period.ariaLabel = "Period";
  /** @type {Totals | null} */
  let tested = null;
  let running = new AbortController();
  const discard = action("Discard changes", () => drafts.delete(address) && reload());
  const changed = () => {
    running.abort();
    tested = null;
    discard.hidden = JSON.stringify(draft) === JSON.stringify(original);
    if (discard.hidden) drafts.delete(address);
    else drafts.set(address, draft);
    fill(output, empty("Not tested yet", "A backtest decides past acts again with this draft, and changes nothing."));
  };
  changed();
  const form = await controls(scope, draft, revision, changed);
  const settings = form.querySelector("textarea");
  if (suggestion) setTimeout(() => settings?.scrollTo(0, settings.scrollHeight));

  const test = async () => {
    if (!form.reportValidity()) return;
    const stop = AbortSignal.any([signal, (running = new AbortController()).signal]);
    const since = Math.floor(Date.now() / 1000) - Number(period.value) * 86400 || undefined;
    try {
      tested = await backtest(output, scope, { name: draft.name, candidate: candidateOf(draft, role), since }, stop);
    } catch (error) {
      if (!stop.aborted) fill(output, notice("bad", cause(error)));
    }
  };
  const submit = async () => {
    /** @type {Revision} */
    const made = await call("PUT", path`/scopes/${scope}/bindings/${draft.name}`, { body: candidateOf(draft, role) });
    drafts.delete(address);
    toast(`Revision ${made.id} is serving.`);
    location.hash = to("/policies", { scope });
  };
  const activate = () => {
    if (!form.reportValidity()) return;
    const replaced = bound.find((one) => one.name === draft.name || (role === "decider" && one.role === role));
    const body = [
      quiet("It starts to serve at once", replaced && `, in place of revision ${replaced.id} of ${replaced.name}`, "."),
      tested ? notice("info", backtestSummary(tested)) : notice("warn", "This draft has not been backtested."),
    ];
    dialog({ title: `Activate ${draft.name}?`, body, verb: "Activate", submit });
  };

  const title = revision ? `Edit ${revision.name}` : `Add a ${role === "decider" ? "policy" : "guardrail"}`;
  const lead = [scopes.get(scope), revision && ` · from revision ${revision.id}`];
  return [
    heading(title, lead, discard),
    !revision &&
      role === "decider" &&
      notice("info", "It decides in place of the inherited policy, none of whose rules carry over."),
    revision?.created_by === "configuration" &&
      notice("info", "This comes from the server's files. A change made here serves until those files change."),
    suggestion,
    form,
    section("Backtest", output, period, action("Run the backtest", test)),
    h("div", { class: "row end" }, action("Activate", activate, "primary")),
  ];
}
