package api

import "lintel/node/taster"

// Diff is the fields that differ between two revisions.
type Diff struct {
	// From is 0 if there was nothing before To.
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
	// Diff holds the first 100, and DiffOmitted counts the rest.
	Diff        []taster.Difference `json:"diff"`
	DiffOmitted int                 `json:"diff_omitted,omitempty"`
}
