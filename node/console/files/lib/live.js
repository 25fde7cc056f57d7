// Keeps data fresh: one request at a time for each thing, fewer after failures, and none from a hidden tab.

import { call, now, open, Problem, query } from "./api.js";

const firstRetry = 1000;
const lastRetry = 30_000;
// Even what is read only once is read again while it is stale.
const staleRetry = 5000;
// The node says something every 15 s, so a stream that is silent for longer is dead.
const streamSilence = 40_000;

const retryDelay = (failures) => Math.min(firstRetry * 2 ** (failures - 1), lastRetry);
const hopeless = (error) => [400, 401, 403].includes(error?.status);

// Source is something that a page shows. After a failure it keeps its last data, and has an error too.
class Source {
  data = null;
  error = null;
  stale = false;
  heard = 0;
  #wake = null;
  #again = false;

  refresh() {
    this.#again = true;
    this.#wake?.();
  }

  // keep calls step until the signal ends. Step returns how long to wait, which may be for ever.
  async keep(signal, changed, step) {
    signal.addEventListener("abort", () => this.#wake?.());
    document.addEventListener("visibilitychange", () => this.#wake?.(), { signal });
    for (let failures = 0; !signal.aborted; ) {
      let delay = Infinity;
      this.#again = false;
      if (!document.hidden) {
        try {
          delay = await step();
          failures = 0;
        } catch (error) {
          failures = this.error ? failures + 1 : 1;
          this.error = error;
          if (error.status >= 400 && error.status < 500) this.data = null; // it is refused or gone, not just late
          delay = hopeless(error) ? Infinity : retryDelay(failures);
        }
        changed();
      }
      if (!this.#again && !signal.aborted) await this.#sleep(delay);
    }
  }

  #sleep(delay) {
    let timer;
    return new Promise((resolve) => {
      this.#wake = resolve;
      if (delay < Infinity) timer = setTimeout(resolve, delay);
    }).finally(() => clearTimeout(timer));
  }
}

// poll reads a path at an interval in milliseconds. Either may be a function, the second of the data.
export function poll(signal, changed, path, interval) {
  const source = new Source();
  const current = () => (typeof path === "function" ? path() : path);
  source.keep(signal, changed, async () => {
    const asked = current();
    const answer = await call("GET", asked, { signal });
    if (asked !== current()) return 0;
    Object.assign(source, answer, { error: null, heard: now() });
    return Math.min(typeof interval === "function" ? interval(answer.data) : interval, answer.stale ? staleRetry : Infinity);
  });
  return source;
}

// follow keeps the latest events, newest first, and takes a broken stream up where it ended.
// It uses fetch, since EventSource cannot send a token.
export function follow(signal, changed, limit) {
  const source = new Source();
  source.keep(signal, changed, async () => {
    const stream = new AbortController();
    const end = () => stream.abort();
    let silence = setTimeout(end, streamSilence);
    document.addEventListener("visibilitychange", end, { signal: stream.signal });
    try {
      const response = await open("GET", `/v1/events${query({ since: source.data?.[0]?.id })}`, { signal: AbortSignal.any([signal, stream.signal]) });
      Object.assign(source, { data: source.data ?? [], error: null, heard: now() });
      changed();
      for await (const events of batches(response.body)) {
        clearTimeout(silence);
        silence = setTimeout(end, streamSilence);
        Object.assign(source, { data: [...events.reverse(), ...source.data].slice(0, limit), heard: now() });
        changed();
      }
    } catch (error) {
      if (error instanceof Problem) throw error;
    } finally {
      clearTimeout(silence);
      end();
    }
    if (document.hidden) return 0;
    throw new Problem({ detail: "the stream of events has ended" });
  });
  return source;
}

async function* batches(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice("data: ".length)));
  }
}
