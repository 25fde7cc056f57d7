// Who is signed in. The token is kept for this tab alone, and leaves it only as a header.

function storage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null; // storage is switched off, so a reload asks again
  }
}

class Session extends EventTarget {
  token = storage((s) => s.getItem("token")) ?? "";
  // refused is set once the node has asked for a token, and why says what became of the last one.
  refused = false;
  why = "";

  // A named token has its name in it.
  get name() {
    return /^lintel_(.+)_[^_]+$/.exec(this.token)?.[1] ?? "admin token";
  }

  begin(token) {
    storage((s) => s.setItem("token", token));
    this.#become({ token, refused: false, why: "" });
  }

  end(why = "") {
    storage((s) => s.removeItem("token"));
    this.#become({ token: "", refused: true, why });
  }

  #become(state) {
    Object.assign(this, state);
    this.dispatchEvent(new Event("change"));
  }
}

export const session = new Session();
