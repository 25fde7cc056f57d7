package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"lintel/cache/tenant"
	"lintel/node/taster"
)

// maxListed bounds the mistakes, and the gaps, that a report lists.
const maxListed = 100

// Report is what can be said of a set without a cluster.
type Report struct {
	Valid     bool `json:"valid"`
	Documents int  `json:"documents"`
	// Mistakes lists the first of MistakeCount.
	Mistakes     Mistakes `json:"errors"`
	MistakeCount int      `json:"error_count"`
	// Unchecked says what only a cluster can tell.
	Unchecked []string `json:"unchecked"`
}

type validation struct {
	Report
	taster *taster.Offline
	// names and hosts give the line of the step that has each tenant, and the tenant that has each host.
	names map[string]int
	hosts map[string]string
	gaps  map[string]bool
}

// Validate judges the set as a taster would, and reads it to its end.
func (s *Set) Validate() (Report, error) {
	v := validation{Report: Report{Mistakes: Mistakes{}}, taster: taster.NewOffline(), names: map[string]int{}, hosts: map[string]string{}, gaps: map[string]bool{}}
	for _, step := range s.Steps(false) {
		if tenant.Folder(step.Name) == tenant.Datasets {
			v.gap("the content of %s", step.Name)
		} else if err := v.check(step); err != nil {
			return Report{}, err
		}
	}
	v.Valid = v.MistakeCount == 0
	v.Unchecked = append(slices.Sorted(maps.Keys(v.gaps)), "whether other tenants have these hosts, and what a token's scope or the cluster's regions allow")
	return v.Report, nil
}

func (v *validation) gap(format string, args ...any) {
	if len(v.gaps) < maxListed {
		v.gaps[fmt.Sprintf(format, args...)] = true
	}
}

func (v *validation) check(step Step) error {
	var mistakes tenant.Errors
	blame := func(line int, found ...tenant.FieldError) {
		for _, mistake := range found {
			if v.MistakeCount++; v.MistakeCount <= maxListed {
				mistake.Line = line
				mistakes = append(mistakes, mistake)
			}
		}
	}
	lines := bufio.NewScanner(step.Body())
	lines.Buffer(nil, tenant.MaxDocumentSize+len("\r\n"))
	number, before := 1, v.Documents
	for ; lines.Scan(); number++ {
		if document := bytes.TrimSpace(lines.Bytes()); len(document) > 0 {
			v.Documents++
			blame(number, v.judge(step.Name, document, number)...)
		}
	}
	switch {
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		blame(number, tenant.FieldError{Message: fmt.Sprintf("the document is larger than %d MiB, and none after it was read", tenant.MaxDocumentSize>>20)})
	case lines.Err() != nil:
		return step.Err()
	case v.Documents == before:
		blame(1, tenant.FieldError{Message: "it holds no document"})
	}
	v.Mistakes = append(v.Mistakes, step.Locate(mistakes)...)
	return nil
}

func (v *validation) judge(name string, document []byte, line int) tenant.Errors {
	verdict := v.taster.Taste(name, document)
	for _, needed := range verdict.Needs {
		v.gap("%s, and whether its users fit it", needed)
	}
	if verdict.NeedsPrevious {
		v.gap("the secrets that masks stand for, and all that depends on them")
	}
	if len(verdict.Errors) > 0 || tenant.IsShared(name) {
		return verdict.Errors
	}
	if first, repeated := v.names[verdict.Name]; repeated {
		return tenant.Errors{{Path: "name", Message: fmt.Sprintf("the tenant %q is already on line %d", verdict.Name, first)}}
	}
	v.names[verdict.Name] = line
	for _, host := range verdict.Hosts {
		if owner, taken := v.hosts[host]; taken {
			return tenant.Errors{{Path: "hosts", Message: fmt.Sprintf("the tenant %q has %s too", owner, host)}}
		}
		v.hosts[host] = verdict.Name
	}
	return nil
}
