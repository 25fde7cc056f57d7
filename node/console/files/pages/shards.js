// Each node's workers, the tenants that they hold, and who is in quarantine.

import { query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { ago, badge, heading, loaded, muted, note, section, some, table, tenantLink, unanswered } from "../parts/basics.js";
import { cases, signatures } from "../parts/quarantine.js";
import { searchBox } from "../parts/search.js";

// Each reading asks every worker of every node.
const interval = 5000;
const crashesShown = 20;
const loadTones = { calm: "good", strained: "warn", overloaded: "bad" };

export function shards(page) {
  const search = searchBox(page, "tenant", "Mark a tenant’s shard, by its name", () => map.refresh());
  const map = page.watch(() => `/v1/shards${query({ tenant: search.text })}`, interval);
  const quarantine = page.watch("/v1/quarantine", interval);
  const nobody = ({ unanswered: silent }) =>
    `${map.error?.code === "out_of_scope" ? "None of your tenants" : "Nobody"} is in quarantine${silent.length > 0 ? " on the nodes that answered" : ""}.`;
  return () => [
    heading("Shards", "A tenant is served by a few of each node’s workers, so a crash reaches few others.", search.view()),
    loaded(quarantine, (q) => (q.cases.length > 0 ? section("Quarantine", cases(q.cases)) : note("plain", nobody(q)))),
    signatures(quarantine.data?.signatures),
    loaded(map, (m) => [unanswered(m.unanswered), m.nodes.map((each) => node(each, search.text))]),
    quarantine.data?.crashes.length > 0 && section("Recent crashes", crashes(quarantine.data.crashes)),
  ];
}

function node(n, tenant) {
  const serves = (w) => (n.quarantined ? w.role === "quarantine" && w.tenants?.includes(tenant) : w.role === "worker" && n.shard?.includes(w.index));
  return h("section.shards", { key: n.name },
    h("div", h("h2", n.name), h("p.muted", tenant ? whereIs(n, tenant) : plural(n.workers.length, "worker"))),
    h("ul", n.workers.map((w) => worker(w, tenant && serves(w)))));
}

function whereIs(n, tenant) {
  if (n.passes_to) return `Passes it to ${n.passes_to.join(", ")}`;
  if (n.quarantined) return "Has it in quarantine";
  return n.shard ? `Serves revision ${n.revision}` : `Does not have ${tenant}`;
}

function worker(w, marked) {
  return h("li.card.worker", { key: `${w.role} ${w.index}`, class: [w.role === "quarantine" && "apart", marked && "marked"].filter(Boolean).join(" ") },
    h("h3", `${w.role} ${w.index}`, marked && " · in its shard", w.healthy ? h("span.badge", { class: loadTones[w.load] }, w.load) : badge("down")),
    muted(w.healthy ? `${plural(w.tenant_count, "tenant")} · ${plural(w.connections, "connection")}` : w.pid ? "Does not answer" : "Being replaced"),
    h("p", some(w.tenants ?? [], 2, { total: w.tenant_count, show: tenantLink })));
}

const crashes = (list) => table(list.slice(0, crashesShown), (c) => `${c.time} ${c.node} ${c.role} ${c.index}`, [
  ["When", (c) => ago(c.time), "tight muted"],
  ["Node", (c) => c.node, "name"],
  ["Process", (c) => `${c.role} ${c.index}`, "tight"],
  ["Cause", (c) => c.cause],
  ["Was serving", (c) => some(c.running ?? [], 3, { show: tenantLink }), "name"],
]);
