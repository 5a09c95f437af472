// A person's remembered answers.

/** @import {Remembered, Visit} from "../types.js" */
import { call, path } from "../api.js";
import { h } from "../dom.js";
import { field, filters, removal, select } from "../forms.js";
import { paged, sheet, table } from "../lists.js";
import { peopleChoices } from "../session.js";
import { badge, empty, heading, link, time, toMission } from "../widgets.js";

/** @param {Visit} visit */
export async function remembered({ query, reload }) {
  const people = await peopleChoices(query.get("person"));
  const person = query.get("person") ?? people[0]?.[0];
  const whose = people.length > 1 && filters("/remembered", field("Person", select(people, person, "person")));
  const title = heading("Remembered answers", "Answers that settle later asks without the person.", whose);
  const none = empty("Nothing is remembered", "An answer is kept when the person applies it to more than one act.");
  if (!person) return [title, sheet(none)];

  const route = path`/people/${person}/remembered`;
  const effect = "It will settle no more acts. Past decisions stay as they are.";
  const list = table({
    Covers: (/** @type {Remembered} */ { description, agent, subagent, upstream }) => [
      h("strong", {}, description),
      h("small", {}, agent),
      subagent && h("small", {}, `Sub-agent ${subagent}`),
      upstream && h("small", {}, `Called by ${upstream}`),
    ],
    Answer: ({ answer }) => badge(answer),
    Reach: ({ mission_s256: s256 }) => (s256 ? link(toMission(Number(person), s256), "One mission") : "Always"),
    Given: ({ at }) => time(at),
    Actions: ({ id }) => removal("Revoke", "this answer", effect, () => call("DELETE", `${route}/${id}`), reload),
  });
  return [title, sheet(await paged(route, {}, list, none))];
}
