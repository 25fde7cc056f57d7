package tenant

import (
	"slices"
	"strings"
)

const maxRegions = 32

// Placement is the regions whose nodes may load a tenant and serve it.
type Placement struct {
	// Regions are spelt as in the --region of their nodes.
	//
	// Regions are sorted and distinct.
	Regions []string `json:"regions" tenant:"required,short"`

	where FieldError
}

func (p *Placement) check(r *report, at *place) {
	if r.folder == Profiles {
		r.reject(at, "is not for a profile; each tenant that uses it gives its own")
		return
	}
	if at.node.kind != kindList {
		at = at.field("regions")
	}
	p.where = FieldError{Path: at.path, Line: at.line}
	checkCount(r, at, len(p.Regions), maxRegions)
	for i, region := range p.Regions {
		if checkPartName(region) != nil {
			r.fault(at.item(i), "%s is not a region: write it as it is in the --region of its nodes", quote(region))
		}
	}
	slices.Sort(p.Regions)
	p.Regions = slices.Compact(p.Regions)
}

// Regions returns the placement's, or nil if the tenant is served everywhere.
func (d *Document) Regions() []string {
	if d.Placement == nil {
		return nil
	}
	return d.Placement.Regions
}

// RegionsAt says where the document has its regions, for a fault that only the cluster can find. It has no message.
func (d *Document) RegionsAt() FieldError {
	if d.Placement == nil {
		return FieldError{}
	}
	return d.Placement.where
}

// Unsatisfied is the fault of regions that are at a place in a document, and none of which exists.
func Unsatisfied(at FieldError, regions, existing []string) Errors {
	at.Message = "no node that could serve the tenant is in " + strings.Join(regions, " or ")
	if len(existing) == 0 {
		at.Message += "; none was started with --region"
	} else {
		at.Message += "; the cluster's regions are " + strings.Join(existing, ", ")
	}
	return Errors{at}
}
