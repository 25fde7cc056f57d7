// The small things that every page is made of.

import { now } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, date, sentence, span, words } from "../lib/format.js";

const tones = {
  good: "alive complete good healthy issued met pass passed certificate_issued released paroled",
  bad: "aborted convicted dead down fail failed not_met rolled_back backup_failed certificate_failed quarantined delete",
  warn: "advice not_evaluated confined drained leaving paused suspect suspected certificates_held",
  busy: "running soaking started resumed",
};

export const tone = (state) => Object.keys(tones).find((name) => tones[name].split(" ").includes(state)) ?? "plain";

// badge always has the word, so that colour is never the only sign.
export const badge = (state) => h("span.badge", { class: tone(state) }, words(state));

export const muted = (...text) => h("span.muted", text);
export const code = (text) => h("code", text);
export const ago = (time) => h("time", { datetime: time, title: date(time) }, `${span(now() - Date.parse(time))} ago`);
export const joined = (items, between = ", ") => items.filter(Boolean).map((item, i) => [i > 0 && between, item]);

// A name with a slash is a shared thing's, such as profiles/saas, which has no page.
export const tenantLink = (name) => (name.includes("/") ? name : h("a", { href: `#/tenants/${encodeURIComponent(name)}` }, name));
export const rolloutLink = (id) => h("a.mono", { href: `#/rollouts/${encodeURIComponent(id)}` }, id);

// some shows the first few of a list that may itself be only the first of a total.
export function some(items, most, { total = items.length, show = (item) => item } = {}) {
  const shown = items.slice(0, most);
  return [joined(shown.map(show)), total > shown.length && muted(` and ${count(total - shown.length)} more`)];
}

// button stays focusable while the page is busy, as a disabled one would not.
export function button(page, label, action, kind) {
  return h("button", { type: "button", class: kind, "aria-disabled": String(page.busy), onclick: () => page.act(action) }, label);
}

export const heading = (title, about, ...actions) =>
  h("div.heading", h("div", h("h1", title), about && h("p.muted", about)), h("div.actions", actions));

export const section = (title, ...content) => h("section", h("h2", title), content);
export const empty = (title, ...advice) => h("div.empty", h("strong", title), advice.length > 0 && h("p", advice));
export const note = (kind, ...text) => h("div.note", { class: kind }, text);
export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))));

// table takes columns as [title, cell, class]. On a narrow screen each row is stacked, with the titles beside its cells.
export function table(rows, key, columns) {
  return h("table",
    h("thead", h("tr", columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title)))),
    h("tbody", rows.map((row, i) => h("tr", { key: key(row, i) },
      columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, h("div", [cell(row)])))))));
}

export function pager(first, next) {
  return (first || next) && h("nav.pager", { "aria-label": "Pages" },
    first && h("a.button", { href: first }, "First page"), next && h("a.button", { href: next }, "Next page"));
}

const problemTitles = {
  forbidden: "Your token may not do this",
  out_of_scope: "This is outside your token’s scope",
  not_found: "Not found",
  no_quorum: "The cluster has no quorum",
  unreachable: "No answer",
  precondition_failed: "Someone else changed it first",
};

export const problemText = (problem) => [h("strong", problemTitles[problem.code] ?? "That did not work"), h("p", sentence(problem.message))];

// loaded shows a source's data, or else why there is none.
export function loaded(source, view) {
  if (source.data) return [view(source.data)];
  if (source.error) return h("div.empty", { key: "problem", role: "alert" }, problemText(source.error));
  return h("div.empty.loading", { "aria-busy": "true" }, "Loading…");
}

export const unanswered = (silences) => (silences ?? []).map((s) => note("warn", h("strong", `${s.node} did not answer. `), sentence(s.reason)));
