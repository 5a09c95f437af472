// What is being edited. Drafts outlive their page, so that a look at a decision loses nothing.

/** @import {Candidate, Revision} from "../types.js" */
/** @typedef {{name: string, component: string, on_fault: string, format: string, text: string}} Draft */
import { inert } from "../dom.js";
import { typedJson } from "../forms.js";
import { json } from "../words.js";

export const BUILTIN = "builtin:rules";

/** Those that differ from what they started as, by their page's address. @type {Map<string, Draft>} */
export const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

const EXAMPLE = `
# [[rule]]
# name = "no-deleting"
# action = "Delete*"
# then = "deny"
`;

/** @type {(revision: Revision | null, role: string) => Draft} */
export function draftOf(revision, role) {
  if (!revision) {
    const isDecider = role === "decider";
    const text = `default = "${isDecider ? "ask" : "allow"}" # when no rule matches\n${EXAMPLE}`;
    return {
      name: isDecider ? "policy" : "",
      component: BUILTIN,
      on_fault: isDecider ? "ask" : "deny",
      format: "toml",
      text,
    };
  }
  const { name, on_fault, settings, settings_toml } = revision;
  const rest = { name, on_fault, component: revision.component_name === BUILTIN ? BUILTIN : revision.component };
  if (typeof settings === "string") return { ...rest, format: "text", text: settings };
  if (settings_toml !== null) return { ...rest, format: "toml", text: settings_toml };
  return { ...rest, format: "json", text: inert(json(settings)) };
}

/** @type {(draft: Draft, role: string) => Candidate} */
export function candidateOf({ component, on_fault, format, text }, role) {
  if (format === "toml") return { component, role, on_fault, settings_toml: text };
  return { component, role, on_fault, settings: format === "json" ? typedJson(text, "the settings") : text };
}
