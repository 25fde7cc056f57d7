// Who is in quarantine, and which requests are refused.

import { date } from "../lib/format.js";
import { ago, badge, code, section, some, table, tenantLink } from "./basics.js";

// An order by hand makes the same case on every node, which is shown once.
function merged(list) {
  const alike = Map.groupBy(list, (c) => `${c.tenant} ${c.state} ${c.until ? c.node : c.reason}`);
  return [...alike].map(([key, group]) => ({ ...group[0], key, nodes: group.map((c) => c.node) }));
}

export const cases = (list) => table(merged(list), (c) => c.key, [
  ["Tenant", (c) => tenantLink(c.tenant), "name"],
  ["Nodes", (c) => some(c.nodes, 5), "name"],
  ["State", (c) => badge(c.state), "tight"],
  ["Why", (c) => c.reason],
  ["Since", (c) => ago(c.since), "tight muted"],
  ["Parole", (c) => (c.by_hand ? "When released" : c.until ? date(c.until) : "When it stays quiet"), "tight muted"],
]);

export const signatures = (list) => list?.length > 0 && section("Requests that are refused", table(list, (_, i) => i, [
  ["Tenant", (s) => tenantLink(s.tenant), "name"],
  ["Node", (s) => s.node, "name"],
  ["Request", (s) => code(`${s.method ?? "*"} ${s.path ?? "*"}`)],
  ["Client", (s) => s.client ?? "Any", "name"],
  ["Crashes", (s) => s.failures, "tight number"],
  ["Until", (s) => date(s.until), "tight muted"],
]));
