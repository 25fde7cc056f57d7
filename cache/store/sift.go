package store

import (
	"slices"

	"lintel/cache/hostmap"
)

// sifted is a segment, parted into what must stay and what may go.
type sifted struct {
	kept     []placed
	dropped  []Location           // entries
	shadowed map[hostKey]struct{} // keys that it binds, and that have been removed since
	lossy    bool
}

func (p *pass) sift(e extent) (sifted, error) {
	records, err := e.records(p.store.dir)
	if err != nil {
		return sifted{}, err
	}
	found := sifted{shadowed: map[hostKey]struct{}{}, lossy: e.packing.lossy}
	var entries, commits []placed
	for at, r := range records {
		switch {
		case at == 0:
			found.lossy = true
		case r.kind == entryRecord:
			entries = append(entries, placed{r, at})
		default:
			commits = append(commits, placed{r, at})
		}
	}
	for some := range slices.Chunk(entries, stepSize) {
		if err := p.step(func() error { return p.siftEntries(some, &found) }); err != nil {
			return sifted{}, err
		}
	}
	seen := map[hostKey]struct{}{}
	for _, commit := range slices.Backward(commits) {
		if err := p.siftCommit(commit, seen, &found); err != nil {
			return sifted{}, err
		}
	}
	slices.SortFunc(found.kept, func(a, b placed) int { return a.at.offset() - b.at.offset() })
	return found, nil
}

func (p *pass) siftEntries(entries []placed, found *sifted) error {
	for _, r := range entries {
		entry, err := summarize(r.payload)
		if err != nil {
			return err
		}
		standing, err := p.store.standingOf([]byte(entry.name), r.at)
		if err != nil {
			return err
		}
		if _, needed := p.needed[r.at]; needed || standing != superseded || p.wasTouched(r.at) {
			found.kept = append(found.kept, r)
		} else {
			found.dropped = append(found.dropped, r.at)
		}
	}
	return nil
}

// siftCommit shrinks a commit to the bindings that still stand. seen holds the keys that later
// commits of the segment have kept.
func (p *pass) siftCommit(commit placed, seen map[hostKey]struct{}, found *sifted) error {
	committed, bindings, err := decodeCommit(commit.payload, nil)
	if err != nil {
		return err
	}
	var standing []hostmap.Binding
	for some := range slices.Chunk(bindings, stepSize) {
		err := p.step(func() error {
			for _, b := range some {
				stands, err := p.stands(b, seen, found)
				if err != nil {
					return err
				}
				if stands {
					standing = append(standing, b)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if len(standing) > 0 {
		found.kept = append(found.kept, placed{encodeCommit(committed, standing), commit.at})
	}
	return nil
}

func (p *pass) stands(b hostmap.Binding, seen map[hostKey]struct{}, found *sifted) (bool, error) {
	if b.Kind == hostmap.Revision { // the entry says as much, for as long as it is kept
		return false, nil
	}
	now, err := p.store.index.Get(b.Kind, b.Key)
	if err != nil || now != b.Value && now.Location != 0 {
		return false, err
	}
	key := hostKey{b.Kind, string(b.Key)}
	if now != b.Value {
		found.shadowed[key] = struct{}{}
		return false, nil
	}
	if _, shadowed := p.shadowed[key]; now.Location == 0 && !shadowed && p.scope == wholeLog {
		return false, nil
	}
	_, repeated := seen[key]
	seen[key] = struct{}{}
	return !repeated, nil
}
