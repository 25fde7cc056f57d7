import { h } from "../lib/dom.js";
import { count, date } from "../lib/format.js";
import { badge, empty, heading, loaded, muted, rolloutLink, some, table, tenantLink } from "../parts/basics.js";
import { searchBox } from "../parts/search.js";

const kept = 500;
const quorumInterval = 10_000;
// An event names no more tenants than this, and does not say how many it leaves out.
const mostNamed = 10;

const concerned = ({ tenants = [] }) => (tenants.length < mostNamed ? some(tenants, 1, { show: tenantLink }) : [tenantLink(tenants[0]), muted(" and others")]);

export function events(page) {
  const trail = page.events(kept);
  page.watch("/v1/policy", quorumInterval); // a stream that has lost its quorum is just quiet, but a read says so
  const filter = searchBox(page, "filter", "Filter these events", page.draw);
  const matches = (e) => [e.type, e.author, e.rollout, e.message, ...(e.tenants ?? [])].join(" ").toLowerCase().includes(filter.text);

  function list(all) {
    const shown = all.filter(matches);
    if (shown.length === 0) return empty(all.length > 0 ? `None of the last ${count(all.length)} events matches` : "No events yet", "New ones appear here as they happen.");
    return table(shown, (e) => e.id, [
      ["Time", (e) => h("time", { datetime: e.time }, date(e.time)), "tight muted"],
      ["Event", (e) => badge(e.type), "tight"],
      ["Tenants", concerned, "name"],
      ["Message", (e) => e.message],
      ["By", (e) => e.author, "name muted"],
      ["Rollout", (e) => e.rollout && rolloutLink(e.rollout), "tight"],
    ]);
  }

  return () => [heading("Events", "The audit trail, live, with the newest first.", filter.view()), loaded(trail, list)];
}
