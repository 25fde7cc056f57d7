package shield

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"lintel/cache/store"
)

// The locations in the journal that failures are weighed against.
const (
	trial store.Location = iota + 1
	soaking
	settled
	stranger
)

func evidence(held []store.Location, running ...store.Location) Evidence {
	e := Evidence{Running: running, Held: map[store.Location]time.Duration{}}
	for _, l := range held {
		e.Held[l] = time.Duration(l*l) * time.Second
	}
	return e
}

func TestBlame(t *testing.T) {
	all, old := []store.Location{trial, soaking, settled, stranger}, []store.Location{settled, stranger}
	for _, c := range []struct {
		name     string
		evidence Evidence
		times    int
		apart    time.Duration
		want     string
	}{
		{"a trial is named", evidence(all, trial), 1, 0, "veto trial"},
		{"a soak is named", evidence(all, soaking), 1, 0, "veto soaking"},
		{"an older one is named", evidence(all, settled), 1, 0, ""},
		{"an older one is named again", evidence(all, settled), 2, 0, "veto settled"},
		{"one that is not recent or not live is named", evidence(all, stranger), 5, 0, ""},
		{"two were running", evidence(all, trial, stranger), 1, 0, "trial 2s soaking 6s"},
		{"nothing is named", evidence(all), 3, 0, "trial 2s soaking 6s"},
		{"only older ones were held", evidence(old), 2, 0, ""},
		{"and it keeps happening", evidence(old), 3, time.Minute, "settled 13.5s"},
		{"but seldom", evidence(old), 3, time.Hour, ""},
	} {
		j := open(t, t.TempDir())
		for i, tenant := range []string{"trial", "soaking", "settled"} {
			write(t, j, Page{Tenant: tenant, Live: swapOf(tenant, uint64(i+1), Standing(i)), Earlier: []Swap{swapOf(tenant, 9, Settled)}})
		}
		var finding Finding
		for i := range c.times {
			if finding = j.Blame(c.evidence, epoch().Add(time.Duration(i)*c.apart)); finding.Named != nil {
				write(t, j, *finding.Named)
			}
		}
		var got []string
		if finding.Guilty() {
			got = append(got, "veto "+finding.Named.Tenant)
		}
		for _, s := range finding.Suspects {
			got = append(got, fmt.Sprint(s.Tenant, " ", s.Window))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
