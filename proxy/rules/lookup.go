package rules

import (
	"net/netip"
	"slices"
	"strconv"

	"lintel/cache/tenant"
	"lintel/cache/tenant/expr"
)

const (
	// lookupSteps is what a lookup in a dataset counts for.
	lookupSteps = 32

	datasetFolder = tenant.Datasets + "/"
	defaultGeoIP  = datasetFolder + expr.DefaultGeoIP
)

// Datasets are the platform's, as one request sees them. Each is asked for by its whole name.
// If one is needed and cannot be read, they fail the exchange.
type Datasets interface {
	Country(name string, of netip.Addr) (code [2]byte, ok bool)
	Lists(name string, address netip.Addr) bool
	// HasCountries reports whether there is a GeoIP database of that name. It fails nothing for the lack of one.
	HasCountries(name string) bool
}

func (f *Facts) country(dataset string) []byte {
	if f.client.Datasets == nil {
		return nil
	}
	code, ok := f.client.Datasets.Country(dataset, f.x.Peer)
	if !ok {
		return nil
	}
	return f.pass(append(f.passing, code[:]...))
}

func (f *Facts) lists(dataset string, address netip.Addr) bool {
	return f.client.Datasets != nil && f.spend(lookupSteps) && f.client.Datasets.Lists(dataset, address)
}

func (f *Facts) listed(dataset string) []byte {
	return f.pass(strconv.AppendBool(f.passing, f.lists(dataset, f.x.Peer)))
}

func (c *condition) coversOrLists(f *Facts, address netip.Addr) bool {
	return c.covers(address) || slices.ContainsFunc(c.lists, func(dataset string) bool { return f.lists(dataset, address) })
}

// hasCountries is for a reader that no document ties to the default database, and that must work without one.
func (f *Facts) hasCountries() bool {
	return f.client.Datasets != nil && f.client.Datasets.HasCountries(defaultGeoIP)
}
