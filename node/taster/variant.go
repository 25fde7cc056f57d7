//go:build variant

package taster

import "errors"

// taste is, in the second build of the tests of upgrades, pickier than the one before.
func (p palate) taste(sample Sample) Verdict {
	if sample.Name == "unloved" {
		return refuse(errors.New("this build has no taste for it"))
	}
	return p.tasteStocked(sample)
}
