package gate

// Score is the requests that a gate holds against each revision, among those that it looks at.
type Score struct {
	NewBad uint64 `json:"new_bad,omitempty"`
	New    uint64 `json:"new,omitempty"`
	OldBad uint64 `json:"old_bad,omitempty"`
	Old    uint64 `json:"old,omitempty"`
}

// Score is for showing. The gates judge each tenant by itself.
func (g Gate) Score(t Traffic) Score {
	baseline := t.Baseline()
	newer, older := g.count(t.New, baseline), g.count(baseline, baseline)
	return Score{newer.bad, newer.of, older.bad, older.of}
}

// Plus returns the sum.
func (s Score) Plus(more Score) Score {
	return Score{s.NewBad + more.NewBad, s.New + more.New, s.OldBad + more.OldBad, s.Old + more.Old}
}
