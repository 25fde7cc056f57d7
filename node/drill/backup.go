package drill

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/backup"
)

// How much of a backup is taken, each kind in the order of its names.
const (
	maxTenants      = 1000
	maxTenantsSize  = 8 << 20
	maxProfilesSize = 16 << 20
	maxDatasetsSize = 128 << 20
)

// Backup is as much of a user's configuration as a drill takes. It is never changed, so many drills can use it.
type Backup struct {
	// counts are of the whole backup.
	counts  backup.Counts
	tenants []entry
	// shared holds profiles and datasets, by their whole names.
	shared map[string]entry
}

type entry struct {
	name string
	// uses leaves out certificates, which no stand-in has.
	uses []string
	// A dataset has a file, and the others a document.
	file     []byte
	document *tenant.Document
}

// ReadBackup reads one to its end, which is when it is known to be whole.
func ReadBackup(source *backup.Reader) (*Backup, error) {
	b := &Backup{shared: map[string]entry{}}
	room := map[string]int{"": maxTenantsSize, tenant.Profiles: maxProfilesSize, tenant.Datasets: maxDatasetsSize}
	for {
		e, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		folder, size := tenant.Folder(e.Name), len(e.Document)+e.FileSize
		if size > room[folder] || len(b.tenants) == maxTenants {
			continue
		}
		if err := b.take(e, source); err != nil {
			return nil, errors.Join(source.Finish(), fmt.Errorf("%s: %w", e.Name, err))
		}
		room[folder] -= size
	}
	if b.counts = source.Counts; len(b.tenants) == 0 {
		return nil, errors.New("it has no tenant that a drill could take")
	}
	return b, nil
}

// take passes over an entry that needs what there was no room for.
func (b *Backup) take(e backup.Entry, source *backup.Reader) (err error) {
	taken := entry{name: e.Name, uses: slices.DeleteFunc(e.Uses, func(name string) bool {
		return tenant.Folder(name) != tenant.Profiles && tenant.Folder(name) != tenant.Datasets
	})}
	if slices.ContainsFunc(taken.uses, func(name string) bool { return b.shared[name].name == "" }) {
		return nil
	}
	if tenant.Folder(e.Name) == tenant.Datasets {
		taken.file, err = io.ReadAll(source.File())
	} else {
		taken.document, err = tenant.ParseAs(e.Name, e.Document)
	}
	if tenant.IsShared(e.Name) {
		b.shared[e.Name] = taken
	} else {
		b.tenants = append(b.tenants, taken)
	}
	return err
}

// used returns the shared things that the tenants need, each after those that it needs itself.
func (b *Backup) used() (things []entry) {
	seen := map[string]bool{}
	var add func(user entry)
	add = func(user entry) {
		for _, name := range user.uses {
			if !seen[name] {
				seen[name] = true
				add(b.shared[name])
				things = append(things, b.shared[name])
			}
		}
	}
	for _, t := range b.tenants {
		add(t)
	}
	return things
}

// profileOf returns a tenant's, or an empty one.
func (b *Backup) profileOf(d *tenant.Document) *tenant.Document {
	if profile := b.shared[tenant.Profiles+"/"+d.Profile].document; profile != nil {
		return profile
	}
	return &tenant.Document{}
}
