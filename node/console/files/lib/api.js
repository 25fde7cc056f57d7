// Calls to the admin API.

import { session } from "./session.js";

const readTimeout = 20_000;
const writeTimeout = 90_000;
// The Date header has whole seconds, so a smaller difference between the clocks means nothing.
const clockTolerance = 3000;

let skew = 0;

// now is the time by the node's clock.
export const now = () => Date.now() + skew;

// Problem is an error of the API, or with status 0 the lack of an answer.
export class Problem extends Error {
  constructor({ status = 0, code = "unreachable", detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, code, errors });
  }
}

// query leaves out what is empty, since the API refuses it.
export function query(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

// open returns a successful response, unread.
export async function open(method, path, { body, headers, signal, token = session.token } = {}) {
  const response = await fetch(path, {
    method, body, signal, cache: "no-store", redirect: "error",
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
  });
  const ahead = Date.parse(response.headers.get("Date")) - Date.now();
  skew = Math.abs(ahead) > clockTolerance ? ahead : 0;
  if (response.ok) return response;

  const told = await response.json().catch(() => null);
  const problem = new Problem({ code: "unknown", detail: `the node answered ${response.status}`, ...told, status: response.status });
  if (problem.status === 401 && token === session.token && !session.refused) session.end(token && problem.message);
  throw problem;
}

// call returns {data, text, etag, stale}, or throws a Problem.
export async function call(method, path, options = {}) {
  const reading = method === "GET";
  const signal = AbortSignal.any([options.signal, AbortSignal.timeout(reading ? readTimeout : writeTimeout)].filter(Boolean));
  try {
    const response = await open(method, path, { ...options, signal });
    const text = await response.text();
    return { data: JSON.parse(text), text, etag: response.headers.get("ETag"), stale: response.headers.has("Lintel-Stale") };
  } catch (error) {
    if (error instanceof Problem) throw error;
    throw new Problem({ detail: reading ? "the node does not answer" : "the node did not answer, so this may or may not have been done" });
  }
}
