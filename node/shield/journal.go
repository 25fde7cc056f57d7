package shield

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"lintel/cache/store"
)

const (
	// maxVetoed bounds the tenants with vetoes. The leader has long dealt with the oldest, which gives way.
	maxVetoed = 4096
	// maxUnsaved bounds the pages that wait in the heap because the disk refused them.
	maxUnsaved = 1 << 14
)

// Journal is a node's recent swaps and its vetoes. Only the pages with vetoes are in the heap.
type Journal struct {
	table  table
	file   *vetoFile
	nameOf func(store.Location) (string, bool)

	vetoed  map[string]vetoedPage
	written uint64 // pages with vetoes
	unsaved map[string]Page
}

type vetoedPage struct {
	Page
	order uint64
}

func newJournal(swaps medium, file *vetoFile, nameOf func(store.Location) (string, bool)) *Journal {
	return &Journal{table: table{medium: swaps}, file: file, nameOf: nameOf, vetoed: map[string]vetoedPage{}, unsaved: map[string]Page{}}
}

// Page returns what is known of a tenant, which may be nothing.
func (j *Journal) Page(tenant string) Page {
	if page, ok := j.inHeap(tenant); ok {
		return page
	}
	return j.table.get(tenant)
}

func (j *Journal) inHeap(tenant string) (Page, bool) {
	if page, ok := j.vetoed[tenant]; ok {
		return page.Page, true
	}
	page, ok := j.unsaved[tenant]
	return page, ok
}

// Vetoed returns why a revision is vetoed, if it is. It reads no file.
func (j *Journal) Vetoed(tenant string, revision uint64) (reason string, ok bool) {
	return j.vetoed[tenant].Vetoed(revision)
}

// Write puts pages in the journal, where they stay even if the disk refuses them.
func (j *Journal) Write(now time.Time, pages ...Page) error {
	tenants := make([]string, len(pages))
	for i, page := range pages {
		tenants[i] = page.Tenant
	}
	return j.Update(now, tenants, func(i int, _ Page) Page { return pages[i] })
}

// Update is Write of what change makes of each tenant's page.
func (j *Journal) Update(now time.Time, tenants []string, change func(i int, old Page) Page) (failure error) {
	var vetoed []Page
	for i, tenant := range tenants {
		var page Page
		err := j.table.update(tenant, now, func(old Page) Page {
			if newer, ok := j.inHeap(tenant); ok {
				old = newer
			}
			page = change(i, old)
			return page
		})
		if delete(j.unsaved, tenant); err != nil && len(j.unsaved) < maxUnsaved {
			j.unsaved[tenant] = page
		}
		if _, was := j.vetoed[tenant]; was || len(page.Vetoes) > 0 {
			j.noteVetoes(page)
			vetoed = append(vetoed, page)
		}
		failure = cmp.Or(failure, err)
	}
	return cmp.Or(j.file.write(vetoed, j.vetoedPages), failure)
}

func (j *Journal) noteVetoes(page Page) {
	if delete(j.vetoed, page.Tenant); len(page.Vetoes) == 0 {
		return
	}
	if len(j.vetoed) == maxVetoed {
		oldest := vetoedPage{order: j.written + 1}
		for _, other := range j.vetoed {
			if other.order < oldest.order {
				oldest = other
			}
		}
		delete(j.vetoed, oldest.Tenant)
	}
	j.written++
	j.vetoed[page.Tenant] = vetoedPage{page, j.written}
}

// vetoedPages lists them, the oldest first.
func (j *Journal) vetoedPages() (pages []Page) {
	for _, page := range slices.SortedFunc(maps.Values(j.vetoed), func(a, b vetoedPage) int { return cmp.Compare(a.order, b.order) }) {
		pages = append(pages, page.Page)
	}
	return pages
}

// Vetoes lists them all, by tenant.
func (j *Journal) Vetoes() (vetoes []Veto) {
	for _, tenant := range slices.Sorted(maps.Keys(j.vetoed)) {
		vetoes = append(vetoes, j.vetoed[tenant].Vetoes...)
	}
	return vetoes
}

// recentAt returns the page of the tenant whose live revision is at l, if that is recent.
func (j *Journal) recentAt(l store.Location, now time.Time) (Page, bool) {
	tenant, ok := j.nameOf(l)
	if !ok {
		return Page{}, false
	}
	page := j.Page(tenant)
	return page, page.Live.Location == l && page.Live.recent(now)
}

// Fallbacks yields the entries that a veto might go back to, some more than once. The sequence reads
// the whole table, and may run beside the Journal's methods.
func (j *Journal) Fallbacks(now time.Time) iter.Seq[store.Location] {
	inHeap := slices.AppendSeq(j.vetoedPages(), maps.Values(j.unsaved))
	return func(yield func(store.Location) bool) {
		each := func(page Page) bool {
			return !page.Live.recent(now) || !slices.ContainsFunc(page.Earlier, func(s Swap) bool { return !yield(s.Location) })
		}
		for _, page := range inHeap {
			if !each(page) {
				return
			}
		}
		j.table.scan(each)
	}
}
