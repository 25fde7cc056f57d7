package taster

import (
	"errors"

	"lintel/cache/dataset"
	"lintel/cache/tenant"
)

// File asks for a dataset to be compiled. Both are paths on this node.
type File struct{ Source, Target string }

func compile(f File) Verdict {
	summary, err := dataset.Compile(f.Source, f.Target)
	if err == nil {
		var data *dataset.Data
		if data, err = dataset.Map(f.Target); err == nil {
			data.Close()
			return Verdict{Dataset: summary}
		}
	}
	if fault, ok := errors.AsType[*dataset.Fault](err); ok {
		return Verdict{Errors: tenant.Errors{{Line: fault.Line, Message: fault.Reason}}}
	}
	return Verdict{Trouble: err.Error()}
}

// HasFile reports whether the sample is a dataset's file, and no document.
func (s Sample) HasFile() bool { return s.File != nil }
