// Runs before each script. Its value begins a call, and returns the function that concludes it.
// Functions are named lintel_… so that their frames are not taken for the script's.
(function () {
  "use strict";
  const { parse, stringify } = JSON;
  const emit = globalThis.lintel_emit;
  delete globalThis.lintel_emit;

  function lintel_show(value) {
    if (typeof value === "object" && !(value instanceof Error)) {
      try {
        return stringify(value);
      } catch {
        // It has a cycle, or a BigInt.
      }
    }
    return String(value);
  }

  let listening = true;
  const log = function lintel_log(...values) {
    listening &&= emit(values.map(lintel_show).join(" "));
  };
  globalThis.console = { log, debug: log, info: log, warn: log, error: log };

  return function lintel_begin(text) {
    if (typeof handler !== "function") {
      throw new TypeError("the script defines no function handler(event)");
    }
    let outcome = handler(parse(text));
    let failed = false;
    if (outcome instanceof Promise) {
      outcome.then(
        (value) => { failed = false; outcome = value; },
        (reason) => { outcome = reason; },
      );
      failed = true;
      outcome = new Error("the handler's promise was never settled");
    }
    return function lintel_conclude() {
      if (failed) {
        throw outcome;
      }
      return stringify(outcome) ?? "null";
    };
  };
})();
