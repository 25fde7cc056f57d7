package admin

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"lintel/cache/tenant"
	"lintel/node/taster"
	"lintel/raftfsm"
)

const (
	maxImportSize = 64 << 30
	// maxImportFaults bounds the faults that an answer lists.
	maxImportFaults = 100
)

// importer streams an import into the log. Its parts change nothing until the
// commit, so an import that is cut off or refused leaves no trace.
type importer struct {
	*change
	samples []taster.Sample
	lines   []int // of the samples
	size    int
	tasting *tasting       // the part before those
	good    int            // lines so far
	seen    map[string]int // the line of each tenant in Proposals
	// pruned selects the tenants that are to be just those of the file, if any are.
	pruned raftfsm.Selector
	// overreach is the first line that goes beyond the caller's scope.
	overreach *overreach
}

// tasting is a part of an import that is with the tasters. The verdicts are there once done is closed.
type tasting struct {
	samples  []taster.Sample
	lines    []int
	verdicts []verdict
	err      error
	done     chan struct{}
}

func (a *API) importTenants(w http.ResponseWriter, r *http.Request) error {
	partial, err := flag(r, "partial")
	if err != nil {
		return err
	}
	prunes, pruned, err := parsePrune(r, partial)
	if err != nil {
		return err
	}
	body, err := openBody(w, r, maxImportSize)
	if err != nil {
		return err
	}
	change, err := a.newChange(w, r)
	if err != nil {
		return err
	}
	change.Partial = partial
	if scope := scopeOf(r); scope != nil {
		change.Within = scope.Tenants
	}
	im := &importer{change: change, seen: map[string]int{}, pruned: pruned}
	if err = im.load(body); err == nil && prunes {
		err = im.prune()
	}
	if err != nil {
		im.discard()
		return err
	}
	return im.commit()
}

func (im *importer) load(body io.Reader) error {
	lines := bufio.NewReaderSize(tenant.NewTextReader(body), tenant.MaxDocumentSize+len("\r\n"))
	for number, last := 1, false; !last; number++ {
		line, err := im.readLine(lines, number)
		if last = errors.Is(err, io.EOF); err != nil && !last {
			return err
		}
		if len(line) > 0 {
			im.samples, im.lines = append(im.samples, taster.Sample{Document: bytes.Clone(line)}), append(im.lines, number)
			im.size += len(line)
		}
		if last || len(im.samples) == partTenants || im.size >= partSize {
			if err := im.finishPart(last); err != nil {
				return err
			}
		}
	}
	switch {
	case len(im.skipped) > 0 && (!im.Partial || im.good == 0):
		faults := inLineOrder(im.skipped, im.rejectedInStaging)
		p := invalid("the import", faults[:min(len(faults), maxImportFaults)])
		if im.overreach != nil {
			refusal := im.overreach.problem()
			p.Title, p.Status, p.Code = refusal.Title, refusal.Status, refusal.Code
		}
		return p
	case im.good == 0:
		return invalid("the import", tenant.Errors{{Line: 1, Message: "it is empty: send one JSON document a line, each with a name"}})
	}
	return nil
}

// readLine returns nothing for a line that is blank, or has been refused.
func (im *importer) readLine(lines *bufio.Reader, number int) ([]byte, error) {
	line, err := lines.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return bytes.TrimSpace(line), err
	}
	im.skip(number, tenant.FieldError{Message: fmt.Sprintf("the line is longer than %d MiB; %s", tenant.MaxDocumentSize>>20, lostNewlines)})
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = lines.ReadSlice('\n')
	}
	return nil, err
}

const lostNewlines = "an import is one document a line, and `curl -d @file` removes the newlines: use --data-binary @file"

// misshapen names the usual ways in which a file is not one document a line.
func misshapen(line []byte) string {
	switch {
	case line[0] == '[':
		return "an import is one JSON document a line, not an array: `jq -c '.[]'` converts it"
	case string(line) == "{":
		return "an import is one JSON document a line, and this one goes on over several: `jq -c .` converts it"
	case bytes.Contains(line, []byte(`}{"`)):
		return lostNewlines
	}
	return ""
}

func (im *importer) skip(line int, faults ...tenant.FieldError) {
	im.skippedLines++
	for _, fault := range faults[:min(len(faults), maxImportFaults-len(im.skipped))] {
		fault.Line = line
		im.skipped = append(im.skipped, fault)
	}
}

// finishPart sends off the lines read so far before it sees to the part before, so the tasters never wait.
func (im *importer) finishPart(last bool) error {
	before, part := im.tasting, &tasting{samples: im.samples, lines: im.lines, done: make(chan struct{})}
	im.tasting, im.samples, im.lines, im.size = part, nil, nil, 0
	if !im.Partial && len(im.skipped) >= maxImportFaults {
		part.samples = nil
	}
	ctx := im.r.Context()
	go func() {
		defer close(part.done)
		part.verdicts, part.err = im.api.admit(ctx, part.samples)
	}()
	if before != nil {
		if err := im.takeVerdicts(before, false); err != nil {
			return err
		}
	}
	if last {
		return im.takeVerdicts(part, true)
	}
	return nil
}

// takeVerdicts stages the lines that have passed, unless they are the whole import.
func (im *importer) takeVerdicts(part *tasting, last bool) error {
	if <-part.done; part.err != nil {
		return part.err
	}
	for i, verdict := range part.verdicts {
		im.accept(verdict, part.samples[i].Document, part.lines[i])
	}
	err := im.stage(last)
	if len(im.Proposals) == 0 {
		clear(im.seen)
	}
	return err
}

func (im *importer) accept(verdict verdict, document []byte, line int) {
	im.overreach = cmp.Or(im.overreach, verdict.overreach)
	switch first, repeated := im.seen[verdict.Name]; {
	case len(verdict.Errors) > 0 && misshapen(document) != "":
		im.skip(line, tenant.FieldError{Message: misshapen(document)})
	case len(verdict.Errors) > 0:
		im.skip(line, verdict.Errors...)
	case repeated:
		im.skip(line, tenant.FieldError{Path: "name", Message: fmt.Sprintf("the tenant %q is already on line %d", verdict.Name, first)})
	case im.pruned != nil && !im.pruned.Matches(verdict.Labels):
		im.skip(line, tenant.FieldError{Path: "labels", Message: "do not match the selector, so the tenant would be outside what this file keeps"})
	default:
		im.seen[verdict.Name], im.good = line, im.good+1
		proposal := verdict.proposal(raftfsm.Precondition{})
		proposal.Line = line
		im.Proposals = append(im.Proposals, proposal)
	}
}
