// Unsaved edits, by tenant. They outlive a change of page and an expired token, and are never
// written to storage, since a document may hold private keys.

export const drafts = new Map();

export const unsaved = (draft) => Boolean(draft) && draft.text !== draft.original;
export const anyUnsaved = () => [...drafts.values()].some(unsaved);

addEventListener("beforeunload", (event) => {
  if (anyUnsaved()) event.preventDefault();
});
