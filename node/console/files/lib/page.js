// A page is a function that takes a Page, says what it watches, and returns its view.

import { follow, poll } from "./live.js";

export class Page {
  // key tells pages apart. One whose query alone changes keeps its elements, and so its focus.
  key = "";
  sources = [];
  // notice is how the last action ended: {text} or {problem}.
  notice = null;
  busy = false;
  #life = new AbortController();

  constructor(draw, name, query) {
    Object.assign(this, { draw, name, query });
  }

  get signal() {
    return this.#life.signal;
  }

  close() {
    this.#life.abort();
  }

  watch(path, interval = Infinity) {
    return this.#add(poll(this.signal, this.draw, path, interval));
  }

  events(limit) {
    return this.#add(follow(this.signal, this.draw, limit));
  }

  #add(source) {
    this.sources.push(source);
    return source;
  }

  // go leaves for another page, unless the user has done so meanwhile.
  go(address) {
    if (!this.signal.aborted) location.hash = address;
  }

  // act runs one action at a time, and shows the sentence that it returns or the problem that it throws.
  async act(action) {
    if (this.busy) return;
    Object.assign(this, { busy: true, notice: null });
    this.draw();
    try {
      const text = await action();
      this.notice = text ? { text } : null;
    } catch (problem) {
      this.notice = { problem };
    }
    this.busy = false;
    for (const source of this.sources) source.refresh();
    this.draw();
  }
}
