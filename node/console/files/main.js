// Picks the page that the address names, and draws it whenever something changes.

import { render } from "./lib/dom.js";
import { Page } from "./lib/page.js";
import { session } from "./lib/session.js";
import { checkpoint, checkpoints } from "./pages/checkpoints.js";
import { edit, newTenant } from "./pages/edit.js";
import { events } from "./pages/events.js";
import { posture } from "./pages/posture.js";
import { purge } from "./pages/purge.js";
import { revisions } from "./pages/revisions.js";
import { rollout, rollouts } from "./pages/rollouts.js";
import { shards } from "./pages/shards.js";
import { signIn } from "./pages/signin.js";
import { tenant } from "./pages/tenant.js";
import { tenants } from "./pages/tenants.js";
import { empty, heading } from "./parts/basics.js";
import { frame } from "./parts/frame.js";

// What a pattern captures is safe in a path of the API.
const routes = [
  [/^(?:rollouts)?$/, "Rollouts", rollouts],
  [/^rollouts\/(\w[\w.-]*)$/, "Rollouts", rollout],
  [/^tenants$/, "Tenants", tenants],
  [/^new$/, "Tenants", newTenant],
  [/^tenants\/(\w[\w.-]*)$/, "Tenants", tenant],
  [/^tenants\/(\w[\w.-]*)\/revisions$/, "Tenants", revisions],
  [/^tenants\/(\w[\w.-]*)\/edit$/, "Tenants", edit],
  [/^tenants\/(\w[\w.-]*)\/purge$/, "Tenants", purge],
  [/^shards$/, "Shards", shards],
  [/^checkpoints$/, "Checkpoints", checkpoints],
  [/^checkpoints\/(\d+)$/, "Checkpoints", checkpoint],
  [/^events$/, "Events", events],
  [/^posture$/, "Posture", posture],
  [/(?:)/, "Not found", () => () => [heading("Not found"), empty("The console has no such page")]],
];

let shown = null;
let due = false;
let wantsSearch = false;

function draw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    const focused = document.activeElement;
    render(document.getElementById("app"), frame(shown.page, shown.section, shown.view()));
    if (focused && !focused.isConnected) document.getElementById("main").focus({ preventScroll: true });
  });
}

function navigate() {
  const [, path, query] = /^#?\/?([^?]*)(.*)$/.exec(location.hash);
  const [pattern, section, begin] = session.refused ? [/(?:)/, "Sign in", signIn] : routes.find(([each]) => each.test(path));
  const before = shown?.page;
  before?.close();
  const page = new Page(draw, pattern.exec(path)[1], new URLSearchParams(query));
  page.key = `${section} ${path}`;
  shown = { page, section, view: begin(page) };
  document.title = `${page.name ?? section} · Lintel`;
  draw();
  if (before && before.key !== page.key) queueMicrotask(arrive);
}

// arrive does what loading a new page would have done.
function arrive() {
  scrollTo(0, 0);
  const first = document.getElementById(wantsSearch ? "search" : "token") ?? document.getElementById("main");
  first.focus({ preventScroll: true });
  wantsSearch = false;
}

function searchOnSlash(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey || session.refused || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  const search = document.getElementById("search");
  if (search) {
    search.focus();
    search.select();
  } else {
    wantsSearch = true;
    history.pushState(null, "", "#/tenants");
    navigate();
  }
}

addEventListener("hashchange", navigate);
addEventListener("keydown", searchOnSlash);
session.addEventListener("change", navigate);
navigate();
