package api

import "lintel/node/taster"

// Diff is the fields that differ between two revisions.
type Diff struct {
	// From is the earlier revision, or 0 if there was none.
	From uint64 `json:"from"`
	// To is the later one.
	To uint64 `json:"to"`
	// Diff holds the first 100, and DiffOmitted counts the rest.
	Diff        []taster.Difference `json:"diff"`
	DiffOmitted int                 `json:"diff_omitted,omitempty"`
}
