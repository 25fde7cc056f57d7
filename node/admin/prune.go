package admin

import (
	"iter"
	"net/http"

	"lintel/raftfsm"
)

// parsePrune says whether an import is to keep a selection equal to its file, and which.
func parsePrune(r *http.Request, partial bool) (bool, raftfsm.Selector, error) {
	prune, err := flag(r, "prune")
	if err != nil {
		return false, nil, err
	}
	chosen, err := parseSelector(r)
	switch {
	case err != nil:
		return false, nil, err
	case prune && chosen == nil && pruneNeedsSelector:
		return false, nil, badQuery("prune needs a selector, such as selector=team=web, to say which tenants the file stands for; it never means all")
	case !prune && chosen != nil:
		return false, nil, badQuery("an import takes a selector only with prune=true")
	case prune && partial:
		return false, nil, badQuery("prune cannot go with partial: a tenant whose line was skipped would be deleted")
	}
	return prune, chosen, nil
}

// prune deletes, in the same rollout, the selected tenants that the file does not have.
// One that changes meanwhile refuses the import: it may have left the selection.
func (im *importer) prune() error {
	missing := func(v raftfsm.View, after string) iter.Seq2[string, raftfsm.Revision] {
		return func(yield func(string, raftfsm.Revision) bool) {
			for name, wanted := range (filter{scope: scopeOf(im.r), chosen: im.pruned}).tenants(v, after) {
				if _, listed := im.seen[name]; !listed && !v.IsStaged(im.Rollout, name) && !yield(name, wanted) {
					return
				}
			}
		}
	}
	if err := im.proposeAll(missing, func(_ raftfsm.View, name string, wanted raftfsm.Revision) raftfsm.Proposal {
		return raftfsm.Proposal{Tenant: name, Content: raftfsm.Content{Deleted: true}, If: raftfsm.Precondition{OneOf: []uint64{wanted.Number}}}
	}); err != nil {
		return err
	}
	return im.stage(true)
}
