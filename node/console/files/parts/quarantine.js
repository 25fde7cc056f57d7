// Who is in quarantine, and which requests are refused.

import { date } from "../lib/format.js";
import { ago, badge, code, section, table, tenantLink } from "./basics.js";

export const cases = (list) => table(list, (c) => `${c.tenant} ${c.node}`, [
  ["Tenant", (c) => tenantLink(c.tenant), "name"],
  ["Node", (c) => c.node, "name"],
  ["State", (c) => badge(c.state), "tight"],
  ["Why", (c) => c.reason],
  ["Since", (c) => ago(c.since), "tight muted"],
  ["Parole", (c) => (c.until ? date(c.until) : "When released"), "tight muted"],
]);

export const signatures = (list) => list?.length > 0 && section("Requests that are refused", table(list, (_, i) => i, [
  ["Tenant", (s) => tenantLink(s.tenant), "name"],
  ["Node", (s) => s.node, "name"],
  ["Request", (s) => code(`${s.method ?? "*"} ${s.path ?? "*"}`)],
  ["Client", (s) => s.client ?? "Any", "name"],
  ["Crashes", (s) => s.failures, "tight number"],
  ["Until", (s) => date(s.until), "tight muted"],
]));
