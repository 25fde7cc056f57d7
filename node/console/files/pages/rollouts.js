// The first page: what is rolling out and why, and how the rollouts before it ended.

import { call, query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, naturally, plural, sentence, span } from "../lib/format.js";
import { ago, badge, button, empty, heading, joined, loaded, muted, note, pager, rolloutLink, section, some, table, tenantLink } from "../parts/basics.js";
import { confirm } from "../parts/confirm.js";
import { nodeChip, rings } from "../parts/rings.js";

const brisk = 1000;
const calm = 3000;
const pageSize = 50;

const underWay = (r) => r.state === "running" || r.state === "paused";
const state = (r) => badge(r.soaking && r.state === "complete" ? "soaking" : r.state);
const members = (r, most) => some(r.tenants, most, { total: r.tenant_count, show: tenantLink });

export function rollouts(page) {
  const after = page.query.get("after");
  const list = page.watch(`/v1/rollouts${query({ limit: pageSize, after })}`, (data) => (data.rollouts.some(underWay) ? brisk : calm));
  // A scoped token is refused the cluster, and the page does without it.
  const cluster = page.watch("/v1/cluster", calm);
  const policy = page.watch("/v1/policy", 5 * calm);

  function content({ rollouts: all, next }) {
    const current = all.filter(underWay);
    const past = all.filter((r) => !underWay(r));
    return [
      current.map((r) => card(page, r, cluster.data, 4)),
      current.length === 0 && !after && idle(all, cluster.data),
      past.length > 0 && section(after ? "Earlier" : "Recent", history(past)),
      pager(after && "#/rollouts", next && `#/rollouts${query({ after: next })}`),
    ];
  }

  return () => [
    heading("Rollouts", cluster.data ? health(cluster.data) : "Every change goes ring by ring, and a bad one goes back by itself."),
    policy.data?.frozen && note("warn", h("strong", "Changes are frozen. "), "New ones are refused, and running ones are held in their ring."),
    cluster.data?.warnings?.map((warning) => note("warn", sentence(warning))),
    loaded(list, content),
  ];
}

export function rollout(page) {
  const one = page.watch(`/v1/rollouts/${page.name}`, (r) => (underWay(r) ? brisk : calm));
  const cluster = page.watch("/v1/cluster", calm);
  return () => [
    heading(`Rollout ${page.name}`),
    loaded(one, (r) => [
      card(page, r, cluster.data, 20),
      r.failed.length > 0 && r.tenant_count > 1 && section(`Rolled back: ${count(r.failed_count)} of ${count(r.tenant_count)}`,
        table(r.failed, (f) => f.name, [["Tenant", (f) => tenantLink(f.name), "name"], ["Why", (f) => f.reason]])),
      r.superseded && section("Taken over by later changes", h("p", some(r.superseded, r.superseded.length, { show: tenantLink }))),
    ]),
  ];
}

function health({ nodes, leader, failure_tolerance: tolerance }) {
  const alive = nodes.filter((node) => node.status === "alive").length;
  return joined([`${alive} of ${plural(nodes.length, "node")} alive`, leader ? `${leader} leads` : "no leader", `can lose ${plural(tolerance, "voter")}`], " · ");
}

function story(r) {
  const lone = r.tenant_count === 1 && r.tenants.find((name) => !name.includes("/"));
  return joined([
    rolloutLink(r.id),
    ["begun ", ago(r.created), r.author && [" by ", h("strong", r.author)]],
    r.ended && `took ${span(Date.parse(r.ended) - Date.parse(r.created))}`,
    lone && h("a", { href: `#/tenants/${lone}/revisions?rollout=${r.id}` }, "see the change"),
  ], " · ");
}

function card(page, r, cluster, most) {
  const steer = (verb) => call("POST", `/v1/rollouts/${r.id}/${verb}`).then(() => "");
  const abort = async () => (await confirm({ title: "Abort this rollout?", text: `Every node goes back at once, for ${plural(r.tenant_count, "tenant")}.`, verb: "Abort" })) && steer("abort");
  const paused = r.state === "paused";
  return h("article.card.rollout", { key: r.id },
    h("div.heading",
      h("div",
        h("h2", members(r, most), " ", state(r)),
        h("p.muted", story(r))),
      h("div.actions",
        underWay(r) && button(page, paused ? "Resume" : "Pause", () => steer(paused ? "resume" : "pause")),
        (underWay(r) || r.soaking) && button(page, "Abort…", abort, "danger"))),
    r.reason && note(r.state === "rolled_back" ? "bad" : "plain", r.reason),
    r.warnings?.map((warning) => note("warn", warning)),
    rings(r, cluster?.nodes));
}

function idle(all, cluster) {
  const place = (node) => (node.witness ? "witness" : node.pool === "fallback" ? "fallback pool" : node.ring);
  const groups = [...Map.groupBy(cluster?.nodes.toSorted((a, b) => naturally(a.name, b.name)) ?? [], place)].sort(([a], [b]) => naturally(a, b));
  return h("div.card.idle",
    all.length > 0 ? empty("Nothing is rolling out", "The next change will appear here as it goes.") : empty("Nothing has been rolled out yet", h("a", { href: "#/new" }, "Add a tenant"), ", and watch it go ring by ring."),
    h("ul", groups.map(([name, nodes]) => h("li.stack", { key: name }, h("h3", name), h("div.chips", nodes.map((node) => nodeChip(node.name, node, node.name === cluster.leader && "leader")))))));
}

function history(past) {
  return table(past, (r) => r.id, [
    ["State", state, "tight"],
    ["Tenants", (r) => members(r, 2), "name"],
    ["Why", (r) => r.reason || muted(r.soaking ? "Served everywhere, and still watched" : "Passed every ring")],
    ["By", (r) => r.author, "name muted"],
    ["Begun", (r) => ago(r.created), "tight muted"],
    ["Rollout", (r) => rolloutLink(r.id), "tight"],
  ]);
}
