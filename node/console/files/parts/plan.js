// What a change would do, and the difference between two revisions.

import { h } from "../lib/dom.js";
import { count, duration, sentence, span } from "../lib/format.js";
import { badge, joined, muted, note, tenantLink } from "./basics.js";

export function differences(diff, omitted) {
  if (diff.length === 0) return h("p.muted", "No field differs.");
  const side = (tag, sign, value) => value != null && h(tag, h("span.sign", sign), JSON.stringify(value, null, 2));
  return h("div.diff",
    diff.map((d) => h("div", h("div.path", d.path || "the whole document", d.secret_changed && muted(" (a secret, which changed)")), side("del.side", "− ", d.from), side("ins.side", "+ ", d.to))),
    omitted > 0 && h("div.path", `and ${count(omitted)} more`));
}

export function planView(plan) {
  if (!plan.changed) return note("plain", "Nothing would change.");
  const { create, update, delete: remove } = plan.counts;
  const total = create + update + remove;
  const idle = plan.tenants.filter((t) => t.action === "delete" && t.replay.replayed === 0);
  const bake = (stage) => [h("strong", stage.ring), ` (${stage.nodes.join(", ")}) for ${pace(stage.bake)}`];
  return h("div.plan",
    h("p", joined([create > 0 && `${count(create)} to create`, update > 0 && `${count(update)} to update`, remove > 0 && `${count(remove)} to delete`]),
      ". It would bake on ", joined(plan.stages.map(bake), ", then "), duration(plan.soak) > 0 && `, and then soak for ${pace(plan.soak)}`, "."),
    plan.unheard && note("warn", `The replay lacks the traffic of ${plan.unheard.join(", ")}.`),
    plan.tenants.filter((t) => !idle.includes(t)).map((t) => h("div.change", { key: t.name },
      h("h3", t.action === "create" ? t.name : tenantLink(t.name), " ", badge(t.action)),
      t.action !== "delete" && differences(t.diff, t.diff_omitted),
      note(t.replay.findings.length > 0 ? "warn" : "plain", sentence(t.replay.summary), h("ul", t.replay.findings.map((f) => h("li", sentence(f.sentence))))))),
    idle.length > 0 && h("div.change", h("h3", "With no recent requests ", badge("delete")), h("p", joined(idle.map((t) => tenantLink(t.name))))),
    total > plan.tenants.length && h("p.muted", `And ${count(total - plan.tenants.length)} more.`));
}

const pace = (text) => (duration(text) < 1000 ? text : span(duration(text)));
