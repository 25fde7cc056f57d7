// A tenant's traffic, errors and latency. The three charts share a cursor, moved by the pointer or the arrow keys.

import { h } from "../lib/dom.js";
import { clock, compact, count, milliseconds, percent, plural, span } from "../lib/format.js";
import { empty } from "./basics.js";

// The API's percentiles are the upper bounds of classes, and the last stands for all that are longer.
const [fastest, slowest] = [25, 1600];
const bound = (ms) => (ms === 0 ? "–" : ms >= slowest ? `> ${milliseconds(slowest / 2)}` : `≤ ${milliseconds(ms)}`);
const sum = (points, field) => points.reduce((total, point) => total + point[field], 0);

// ceiling is the first of 1, 2, 5, 10, 20, … that is at least n.
function ceiling(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= n);
}

// steps outlines values in a box of one unit a point by 100, and leaves a gap at each null.
function steps(values, top) {
  return values.map((value, i) => (value == null ? "" : `${values[i - 1] == null ? "M" : "L"}${i} ${(100 - (100 * value) / top).toFixed(1)}h1`)).join("");
}

export function charts(draw) {
  // cursor is a point's time, so that it stays on that point as new ones come.
  let cursor = null;

  function chart(points, { title, figure, about, series, top, topLabel }) {
    const at = points.findIndex((point) => point.time === cursor);
    const move = (i) => {
      cursor = i == null ? null : points[Math.min(Math.max(i, 0), points.length - 1)].time;
      draw();
    };
    const onpointermove = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      move(Math.floor(((event.clientX - box.left) / box.width) * points.length));
    };
    const onkeydown = (event) => {
      const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (by) move(at < 0 ? points.length - 1 : at + by);
    };
    return h("figure.card.chart",
      h("figcaption", h("span.title", title), h("strong", figure), h("span.muted", about)),
      h("span.axis", topLabel),
      h("svg", { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none", role: "img", tabindex: 0, "aria-label": `${title}: ${figure}`, onpointermove, onkeydown, onpointerleave: () => move(null), onblur: () => move(null) },
        h("path.grid", { d: [0, 50, 100].map((y) => `M0 ${y}H${points.length}`).join("") }),
        series.map(({ kind, values, filled }) => h("g", { class: kind },
          filled && h("path.area", { d: `${steps(values, top)}V100H0Z` }), h("path.line", { d: steps(values, top) }))),
        at >= 0 && h("path.cursor", { d: `M${at + 0.5} 0V100` })),
      h("div.axis", h("span", clock(points[0].time)), h("span", clock(points.at(-1).time))));
  }

  return ({ step, points }) => {
    if (!points.some((point) => point.requests > 0)) return empty("No recent requests", "The charts begin with the first one.");
    const chosen = points.find((point) => point.time === cursor);
    const latest = chosen ?? points.findLast((point) => point.requests > 0);
    const over = chosen ? [chosen] : points;
    const [requests, errors] = [sum(over, "requests"), sum(over, "errors")];
    const when = chosen ? ` at ${clock(chosen.time)}${chosen.partial ? ", from some nodes only" : ""}` : ` in ${span(1000 * step * points.length)}`;
    const rates = points.map((point) => point.requests / step);
    const shares = points.map((point) => (100 * point.errors) / (point.requests || 1));
    // The first class says nothing of a fast tenant, and would flatten its line.
    const [means, tails] = [points.map((point) => point.mean_ms), points.map((point) => (point.p99_ms > fastest ? point.p99_ms : 0))];
    const [topRate, topShare, topWait] = [ceiling(Math.max(...rates)), ceiling(Math.max(...shares)), ceiling(Math.max(...means, ...tails))];
    return h("div.charts", [
      { title: "Traffic", figure: `${compact(requests / (over.length * step))} a second`, about: plural(requests, "request") + when, top: topRate, topLabel: `${compact(topRate)}/s`, series: [{ kind: "busy", values: rates, filled: true }] },
      { title: "Errors", figure: percent(errors / (requests || 1)), about: `${count(errors)} failed${when}`, top: topShare, topLabel: `${topShare}%`, series: [{ kind: "bad", values: shares, filled: true }] },
      {
        title: "Latency", figure: `${milliseconds(latest.mean_ms)} on average`, about: `99% (shaded) ${bound(latest.p99_ms)} at ${clock(latest.time)}`, top: topWait, topLabel: milliseconds(topWait),
        series: [{ kind: "plain", values: tails, filled: true }, { kind: "busy", values: means.map((mean) => mean || null) }],
      },
    ].map((each) => chart(points, each)));
  };
}
