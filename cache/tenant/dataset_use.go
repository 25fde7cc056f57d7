package tenant

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"lintel/cache/tenant/expr"
)

// maxDatasets bounds those that one document names.
const maxDatasets = 32

// datasetUse is a place where a document reads a dataset.
type datasetUse struct {
	name string // whole
	kind string // that it must be of
	at   *place
}

func (r *report) useDataset(at *place, kind, name string) {
	if CheckNameIn(Datasets, name) == nil {
		r.datasets = append(r.datasets, datasetUse{Datasets + "/" + name, kind, at})
	}
}

func (r *report) useCountries(at *place, name string) {
	r.useDataset(at, "geoip", cmp.Or(name, expr.DefaultGeoIP))
}

func (c *Condition) useDatasets(r *report, at *place, field expr.Field, op expr.Op) {
	switch {
	case field == expr.Country && c.Name == "":
		r.useCountries(at.field("field"), "")
	case field == expr.Country:
		r.useCountries(at.field("name"), c.Name)
	case op == expr.InList:
		for i, name := range c.Values {
			r.useDataset(at.field("values").item(i), "list", string(name))
		}
	}
}

// useVariables takes a template that has been checked.
func (r *report) useVariables(at *place, template string) {
	parts, _ := expr.ParseTemplate(template)
	for _, part := range parts {
		switch part.Field {
		case expr.Country:
			r.useCountries(at, part.Name)
		case expr.Listed:
			r.useDataset(at, "list", part.Name)
		}
	}
}

// checkDatasets returns the whole names of those that the document reads, sorted.
func (r *report) checkDatasets() (names []string) {
	for _, use := range r.datasets {
		if !slices.Contains(names, use.name) {
			if names = append(names, use.name); len(names) > maxDatasets {
				r.fault(use.at, "names one dataset too many; a document may read %d", maxDatasets)
				break
			}
		}
		if r.shared == nil {
			continue
		}
		if found := lookUp(r, use.at, use.name); found != nil && found.manifest.Kind != use.kind {
			r.fault(use.at, "needs %s, but the dataset %s is %s", describeKind(use.kind), quote(ShortName(use.name)), describeKind(found.manifest.Kind))
		}
	}
	slices.Sort(names)
	return names
}

func describeKind(kind string) string {
	if kind == "list" {
		return "a list of addresses"
	}
	return "a GeoIP database"
}

func checkListName(name string) error {
	if _, err := expr.ParseNetwork(name); err == nil {
		return errors.New("is an address, and in_list takes the names of datasets; use the op cidr")
	}
	if err := CheckNameIn(Datasets, name); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), quote(name)+" "))
	}
	return nil
}

func checkCountry(code string) error {
	switch code = strings.ToUpper(code); {
	case len(code) != 2 || strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "":
		return errors.New(`never matches; write a country as its two letters of ISO 3166, such as "DE"`)
	case code == "UK":
		return errors.New(`never matches; the United Kingdom is "GB"`)
	}
	return nil
}
