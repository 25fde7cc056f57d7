// A rollout's rings, each with its nodes and what its gates have seen.

import { now } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, naturally, percent, sentence, span, words } from "../lib/format.js";
import { badge, muted, tone } from "./basics.js";

const verdicts = { pass: "✓ pass", fail: "✕ fail", waiting: "waiting", too_little_traffic: "little traffic", waived: "waived" };
const nodesShown = 24;

// nodeChip says in words whatever is amiss with a member.
export function nodeChip(name, member, doing) {
  const amiss = member && (member.status !== "alive" ? member.status : member.drained && "drained");
  return h("span.chip.node", { key: name, class: amiss ? tone(amiss) : member && "good", title: member && [member.region, member.zone].filter(Boolean).join(" ") },
    name, (amiss || doing) && muted(` ${amiss || doing}`));
}

export function rings(rollout, members = []) {
  const byName = new Map(members.map((member) => [member.name, member]));
  return h("ol.rings", rollout.stages.map((stage) => h("li", { key: stage.ring, class: tone(stage.state) },
    h("div.stack",
      h("h3", stage.ring, " ", badge(stage.state)),
      h("div.chips",
        stage.nodes.toSorted(naturally).slice(0, nodesShown).map((name) => nodeChip(name, byName.get(name), stage.waiting_for?.includes(name) && "loading")),
        stage.nodes.length > nodesShown && muted(`and ${count(stage.nodes.length - nodesShown)} more`)),
      progress(stage)),
    h("div.stack",
      stage.gates && h("ul.gates", { "aria-label": `The gates of ${stage.ring}` }, stage.gates.map(gate)),
      stage.gates?.filter((each) => each.verdict === "fail").map((each) => h("p.failure", sentence(each.detail))),
      stage.note && !repeatsGates(stage) && h("p.muted", sentence(stage.note)),
      stage.state === "pending" && h("p.muted", "Serves what it did before, until the ring above has passed."),
      stage.state === "skipped" && h("p.muted", "The change never came here.")))));
}

const repeatsGates = (stage) => stage.gates && stage.note.startsWith("passed on");

function progress({ state, started, bake_ends: ends }) {
  if (state === "paused") return muted("Held here, with its gates watching");
  if (state === "passed") return started && ends && muted(`Passed after ${span(Date.parse(ends) - Date.parse(started))}`);
  if (state !== "running") return null;
  if (!ends) return muted("Loading on its nodes");
  const left = Date.parse(ends) - now();
  const done = 1 - left / (Date.parse(ends) - Date.parse(started));
  return [
    h("progress", { value: done > 0 ? Math.min(done, 1) : 0, "aria-label": "The bake" }),
    muted(left > 0 ? `Baking, ${span(left)} to go` : "Waiting for its gates"),
  ];
}

function gate(g) {
  const [figure, ...basis] = numbers(g);
  return h("li", { key: g.name, class: tone(g.verdict), title: g.detail },
    h("span.title", words(g.name)), h("strong", figure), basis.map((line) => h("span.muted", line)), h("span.verdict", verdicts[g.verdict] ?? words(g.verdict)));
}

function numbers(g) {
  const share = (s) => (s?.of > 0 ? percent(s.count / s.of) : "–");
  if (g.nodes) return [`${g.nodes.count} of ${g.nodes.of}`, "nodes serve it"];
  if (g.count != null) return [count(g.count), g.name === "origins" ? "unreachable" : "so far"];
  if (g.new) return [share(g.new), `${count(g.new.count)} of ${count(g.new.of)}${g.name === "latency" ? " slow" : ""}`, g.old?.of > 0 && `old: ${share(g.old)}`];
  return [{ pass: "No harm", fail: "Harmed" }[g.verdict] ?? "–"];
}
