// The person servers that may call, and the switch that admits any.

/** @import {PersonServer, Visit} from "../types.js" */
import { call, get } from "../api.js";
import { h } from "../dom.js";
import { action, checkbox, dialog, field, input, removal, textarea, ticked, toggle, typedJson } from "../forms.js";
import { paged, sheet, table } from "../lists.js";
import { empty, heading, quiet, section } from "../widgets.js";

/** @param {() => void} reload */
function add(reload) {
  const issuer = input({ type: "url", required: true, placeholder: "https://ps.example" });
  const [name, auto, keys] = [input(), checkbox(), textarea("", { rows: 3 })];
  const submit = async () => {
    const body = {
      issuer: issuer.value,
      name: name.value.trim() || null,
      connect: auto.checked ? "auto" : "confirm",
      jwks: keys.value.trim() ? typedJson(keys.value, "the keys") : null,
    };
    await call("POST", "/person-servers", { body });
    reload();
  };
  const body = [
    field("Issuer", issuer, "This replaces a person server with the same issuer."),
    field("Name", name, "Optional. Shown at a connect, in place of the name that it gives itself."),
    field("Pinned keys", keys, "Optional, as a JWKS. Without them, its keys are discovered."),
    ticked("Its people connect without confirming", auto),
  ];
  dialog({ title: "Add a person server", body, verb: "Add", submit });
}

/** @param {Visit} visit */
export async function personServers({ reload }) {
  /** @type {{open_to_all: boolean}} */
  const { open_to_all } = await get("/server");
  const effect = "Its requests are refused, unless this server is open to all. Its people's records stay.";
  const list = table({
    Issuer: (/** @type {PersonServer} */ { issuer, name }) => [h("strong", {}, issuer), h("small", {}, name)],
    Connects: ({ connect }) => (connect === "auto" ? "At once" : "When confirmed"),
    Keys: ({ pinned_keys }) => (pinned_keys ? "Pinned" : "Discovered"),
    Actions: ({ issuer, configured }) =>
      configured
        ? h("small", {}, "Set in the configuration file")
        : removal("Remove", issuer, effect, () => call("DELETE", "/person-servers", { query: { issuer } }), reload),
  });
  const open = toggle("Open to all", open_to_all, (isOn) => call("PATCH", "/server", { body: { open_to_all: isOn } }));
  const adding = action("Add a person server", () => add(reload), "primary");
  return [
    heading("Person servers", "The servers that may put acts to this one.", adding),
    sheet(await paged("/person-servers", {}, list, empty("No person servers", "Add one, so that people can connect."))),
    section("Open to all", quiet("Accept any person server, for each person who confirms the connect."), open),
  ];
}
