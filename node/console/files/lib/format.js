// Numbers, times and documents as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => whole.format(n ?? 0);
export const compact = (n) => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${+(share * 100).toFixed(1)}%`);
export const milliseconds = (ms) => (ms >= 1000 ? `${compact(ms / 1000)} s` : `${compact(ms)} ms`);
export const naturally = new Intl.Collator("en", { numeric: true }).compare;
export const words = (code) => code.replaceAll("_", " ");
export const sentence = (text) => (/[.!?]$/.test(text) ? text : `${text}.`).replace(/^./, (first) => first.toUpperCase());
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const date = (time) => new Date(time).toLocaleString("sv-SE"); // 2026-01-02 15:04:05

export function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 100) return `${seconds} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

const units = { ns: 1e-6, µs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

// duration reads such as "1m30s", in milliseconds.
export const duration = (text) => [...text.matchAll(/([\d.]+)([^\d.]+)/g)].reduce((sum, [, n, unit]) => sum + n * units[unit], 0);

// The API escapes &, < and >, which makes a page or a pattern hard to read.
const unescaped = (text) => text.replace(/\\u00(26|3c|3e)|\\./g, (escape, hex) => (hex ? String.fromCharCode(parseInt(hex, 16)) : escape));

// indent lays JSON out without parsing it, which would round large numbers and reorder keys.
export function indent(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"(?:[^"\\]+|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + line();
    if (token === "}" || token === "]") return depth--, line() + token;
    if (token === ",") return token + line();
    return token === ":" ? ": " : unescaped(token.trim());
  });
}
