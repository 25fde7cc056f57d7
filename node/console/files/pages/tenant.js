// How one tenant is doing.

import { h } from "../lib/dom.js";
import { date, duration, milliseconds, sentence, words } from "../lib/format.js";
import { badge, code, empty, facts, loaded, muted, note, rolloutLink, section, table, unanswered } from "../parts/basics.js";
import { charts } from "../parts/charts.js";
import { cases, signatures } from "../parts/quarantine.js";
import { tenantHeading, watchStatus } from "../parts/tenant.js";

const trafficInterval = 4000;

export function tenant(page) {
  const status = watchStatus(page);
  const traffic = page.watch(`/v1/tenants/${page.name}/traffic`, trafficInterval);
  const drawCharts = charts(page.draw);
  const revision = (number) => (number > 0 ? h("a", { href: `#/tenants/${page.name}/revisions?revision=${number}` }, `Revision ${number}`) : muted("None"));

  return () => [
    tenantHeading(page, status.data, "Overview"),
    loaded(status, (s) => [
      s.rollout?.state === "rolled_back" && setback(page.name, s.rollout),
      s.breakers?.map((b) => note("warn", h("strong", `The breaker of ${words(b.feature)} is open. `), b.reason)),
      facts([
        ["Wanted", revision(s.revision)],
        ["On every node", revision(s.complete)],
        ["Last known good", revision(s.last_known_good)],
        s.fallback_revision > 0 && ["In the fallback pool", revision(s.fallback_revision)],
        s.rollout && ["Last rollout", [rolloutLink(s.rollout.id), " ", badge(s.rollout.state)]],
        ["Workers", h("a", { href: `#/shards?tenant=${page.name}` }, "Its shards")],
      ]),
      loaded(traffic, (t) => [drawCharts(t), unanswered(t.unanswered)]),
      s.cases?.length > 0 && section("Quarantine", cases(s.cases)),
      signatures(s.signatures),
      section("Origins, as this node finds them", origins(s.origins)),
      s.hosts && section("Hosts", hosts(s.hosts)),
    ]),
  ];
}

// A rollout counts as rolled back if any of its tenants is, and it names only the first of those.
function setback(name, { failed, failed_count: failures, tenant_count: total, reason }) {
  const own = failed.find((each) => each.name === name);
  if (own || failures === total) return note("bad", h("strong", "Its last change was rolled back. "), sentence(own?.reason ?? reason));
  return note("plain", failed.length === failures ? "Others in its last rollout were rolled back, but it was not." : "Some in its last rollout were rolled back. Its revisions show whether it was.");
}

function origins(list) {
  if (list.length === 0) return empty("No origin to report on", "It has none, or no worker of this node has loaded it yet.");
  return table(list, (o) => `${o.group} ${o.url}`, [
    ["Health", (o) => badge(!o.enabled ? "disabled" : o.healthy ? "healthy" : "down"), "fixed"],
    ["Group", (o) => o.group, "fixed"],
    ["Origin", (o) => [code(o.url), o.reason && h("p.muted", o.reason)]],
    ["Latency", (o) => (o.latency ? milliseconds(duration(o.latency)) : muted("–")), "tight number"],
  ]);
}

const hosts = (list) => table(list, (each) => each.host, [
  ["Host", (each) => [each.host, each.error && h("p.muted", each.error)]],
  ["Certificate from", (each) => each.source ?? muted("–"), "tight"],
  ["ACME", (each) => badge(each.state), "tight"],
  ["Expires", (each) => (each.not_after ? date(each.not_after) : "–"), "tight muted"],
]);
