import { query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sentence, words } from "../lib/format.js";
import { badge, heading, loaded, muted, note, section, some, table, tone } from "../parts/basics.js";

// A survey asks every node, and may count every tenant.
const interval = 60_000;
const verdicts = { met: "would survive", not_met: "is not ready for", not_evaluated: "could not be fully judged for" };
const urgency = ["not_met", "not_evaluated", "met"];

export function posture(page) {
  const report = page.watch(`/v1/posture${query({ goal: page.query.get("goal") })}`, interval);
  const goal = (name) => h("a.button", { href: `#/posture?goal=${name}`, "aria-current": name === (page.query.get("goal") ?? report.data?.goal) && "true" }, name);
  return () => [
    heading("Posture", "What the cluster can lose, and what would let it lose more.", muted("Judge for the loss of a"), h("div.choices", ["node", "zone", "region"].map(goal))),
    loaded(report, (r) => [
      note(tone(r.status), h("strong", `The cluster ${verdicts[r.status]} the loss of a ${r.goal}.`)),
      section("Required", parts(r.parts.filter((part) => part.required))),
      section("Advice", parts(r.parts.filter((part) => !part.required))),
    ]),
  ];
}

function parts(list) {
  return table(list.toSorted((a, b) => urgency.indexOf(a.status) - urgency.indexOf(b.status)), (part) => part.name, [
    ["Check", (part) => h("strong", words(part.name)), "fixed"],
    ["Status", (part) => badge(part.status === "not_met" && !part.required ? "advice" : part.status), "fixed"],
    ["Found", (part) => h("div.stack",
      h("p", sentence(part.found)),
      part.names?.some((name) => !part.found.includes(name)) && h("p.muted", some(part.names, 10, { total: part.count })),
      part.fix && h("p", h("strong", "To mend: "), sentence(part.fix)),
      part.cost && h("p.muted", "Cost: ", sentence(part.cost)),
      part.commands && h("details", h("summary", "Commands"), h("pre", part.commands.join("\n\n"))))],
  ]);
}
