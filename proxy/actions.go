package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"lintel/proxy/action"
	"lintel/proxy/action/script"
	"lintel/proxy/breaker"
	"lintel/proxy/exchange"
	"lintel/proxy/origin"
	"lintel/proxy/telemetry"
)

// eventCost is what it takes a worker to write an event and read it back, for each of its bytes.
const eventCost = 25 * time.Nanosecond

var (
	errActionPaused  = errors.New("it keeps failing, so the breaker is open")
	errActionSkipped = errors.New("the worker is overloaded")
)

// acting is what edge actions have made of one request so far.
type acting struct {
	context   map[string]string
	chosen    int // the event's origin.id
	preferred origin.Preference
	// pending are the changes made at the request, which have yet to see the response.
	pending []*action.Changes
	// failed counts against the revision, whether or not the request went on.
	failed bool
}

// actOnRequest runs with no mark in the witness, since to wait for a runner is not to be stuck. Neither a
// rehearsal nor a replay calls a script.
func (s *Server) actOnRequest(p *passage) {
	state := p.state
	calls := state.rules.Calls()
	if len(calls) == 0 || p.standIn != nil {
		return
	}
	acts := &state.acting
	acts.context, acts.chosen = action.Context(state.rules.Variables(), state.target, p.outcome.Began), action.UsualOrigin
	for _, i := range calls {
		if p.Failure != nil {
			return
		}
		changes := s.act(p, p.revision.actions.All[i], action.AtRequest)
		switch {
		case changes == nil:
		case changes.Status != 0:
			p.discardBody()
			p.group, state.answeredByRule = nil, true
			acts.editResponseHeader(p)
			changes.EditResponse(&p.Response)
			return
		default:
			changes.EditRequest(&p.Exchange)
			acts.chosen, acts.pending = changes.Origin, append(acts.pending, changes)
		}
	}
	if acts.chosen != action.UsualOrigin {
		acts.preferred = p.group.Prefer(acts.chosen)
	}
}

func (a *acting) editResponseHeader(p *passage) {
	for _, changes := range a.pending {
		changes.EditResponseHeader(&p.Response.Header)
	}
}

// actOnResponse sees what came from the origin or the cache.
func (s *Server) actOnResponse(p *passage) {
	state := p.state
	state.acting.editResponseHeader(p)
	if p.Response.Status == http.StatusSwitchingProtocols {
		return
	}
	for _, i := range state.rules.Calls() {
		if changes := s.act(p, p.revision.actions.All[i], action.AtResponse); changes != nil {
			if changes.EditResponse(&p.Response) {
				state.storedID = 0
			}
			state.answeredByRule = state.answeredByRule || changes.Status != 0
		}
		if p.Failure != nil {
			return
		}
	}
}

// act returns nil if the action does not have the hook, or has failed. It may fail the exchange.
func (s *Server) act(p *passage, a *action.Action, hook action.Hook) *action.Changes {
	if !a.CalledAt(hook) {
		return nil
	}
	feature, subject := breaker.Action, actionSubject(p.revision, a, hook)
	if a.Rejects {
		feature = breaker.RequiredAction
	}
	var (
		changes *action.Changes
		result  script.Result
		err     = errActionSkipped
	)
	if decision, cause := s.breakers.Decide(subject, feature, s.overloaded(), time.Now()); decision == breaker.Run {
		changes, result, err = s.callAction(p, a, hook)
		if tellsBreaker(a, hook, err) && s.breakers.Report(subject, feature, inAction(a, hook, err), time.Now()) {
			s.noteOpened(p.revision.tenant, feature, inAction(a, hook, err))
		}
	} else if cause != nil {
		err = fmt.Errorf("%w: %w", errActionPaused, cause)
	}
	ending := actionResultOf(err)
	s.config.Recorder.CountAction(ending, result.CPU, s.logAction(p, a, hook, result.Logs, changes, err))
	if err != nil {
		p.actionFailed(a, ending, inAction(a, hook, err))
	}
	return changes
}

func (s *Server) callAction(p *passage, a *action.Action, hook action.Hook) (*action.Changes, script.Result, error) {
	if s.config.Runners == nil {
		return nil, script.Result{}, script.ErrUnavailable
	}
	began, acts := time.Now(), &p.state.acting
	event := action.NewEvent(hook, &p.Exchange, p.group.Candidates(began), acts.chosen, acts.context)
	sent := event.JSON()
	p.turn.Hold(2 * len(sent))
	result, err := s.config.Runners.Call(p.revision.tenant, &a.Script, sent)
	// The gate for latency sees the script's own time, and not the wait for a runner to start.
	p.queued += max(time.Since(began)-result.CPU, 0)
	p.turn.Charge(result.CPU + eventCost*time.Duration(len(sent)+len(result.Event)))
	if err != nil {
		return nil, result, err
	}
	p.turn.Hold(len(result.Event))
	changes, err := event.Read(result.Event)
	if err == nil {
		a.NoteSuccess(hook)
	}
	return changes, result, err
}

// actionSubject stands for the tenant in the breaker of one hook of an action, so that a new revision, or a
// new one of its profile, starts with a closed one.
func actionSubject(r *revision, a *action.Action, hook action.Hook) string {
	return loadSubject(r.location) + "/" + loadSubject(r.linkedWith) + "/" + a.Name + "/" + hook.String()
}

// tellsBreaker leaves out the exceptions of a script that has worked. They cost no wait, and any client
// whose input provokes one could otherwise turn the action off for all the others. A want of runners is
// left out too: such calls fail at once already, and an open breaker would go on failing them after it.
func tellsBreaker(a *action.Action, hook action.Hook, err error) bool {
	switch actionResultOf(err) {
	case telemetry.ActionBusy, telemetry.ActionUnavailable:
		return false
	case telemetry.ActionThrew, telemetry.ActionInvalid:
		return !a.Proven(hook)
	default:
		return true
	}
}

func inAction(a *action.Action, hook action.Hook, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("action %s, at the %s: %w", a.Name, hook, err)
}

func actionResultOf(err error) telemetry.ActionResult {
	switch {
	case err == nil:
		return telemetry.ActionOK
	case errors.Is(err, errActionPaused):
		return telemetry.ActionBreakerOpen
	case errors.Is(err, errActionSkipped):
		return telemetry.ActionOverloaded
	case errors.Is(err, action.ErrInvalid), errors.Is(err, script.ErrTooLarge):
		return telemetry.ActionInvalid
	case errors.Is(err, script.ErrTimeout):
		return telemetry.ActionTimedOut
	case errors.Is(err, script.ErrMemory):
		return telemetry.ActionOutOfMemory
	case errors.Is(err, script.ErrUnavailable):
		return telemetry.ActionUnavailable
	case errors.Is(err, script.ErrBusy):
		return telemetry.ActionBusy
	}
	if _, threw := errors.AsType[*script.Exception](err); threw {
		return telemetry.ActionThrew
	}
	return telemetry.ActionLost
}

// actionFailed does what the action's on_error says.
func (p *passage) actionFailed(a *action.Action, ending telemetry.ActionResult, cause error) {
	f := &exchange.Failure{
		Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable, Kind: "proxy_internal_error",
		Detail: "the tenant's action failed (" + ending.String() + ")", Cause: cause,
	}
	if ending == telemetry.ActionBusy || ending == telemetry.ActionOverloaded {
		// A flood is the client's doing, and says nothing of a revision.
		f.Blame, f.Kind, f.RetryAfter = exchange.BlameClient, "connection_limit_reached", shedRetryAfter
	} else {
		p.state.acting.failed = true
	}
	if a.Rejects {
		p.Fail(f)
	} else {
		p.outcome.Excused = f
	}
}

// logAction returns how many lines were beyond the revision's rate.
func (s *Server) logAction(p *passage, a *action.Action, hook action.Hook, printed []string, changes *action.Changes, err error) (dropped int) {
	var notes []string
	switch {
	case err == nil:
		notes = changes.Notes
	case !errors.Is(err, errActionPaused) && !errors.Is(err, errActionSkipped):
		notes = []string{err.Error()}
	}
	lines := len(printed) + len(notes)
	if lines == 0 {
		return 0
	}
	room := p.revision.actions.MayLog(lines, time.Now())
	if room == 0 {
		return lines
	}
	log := s.config.Log.With("tenant", p.revision.tenant, "action", a.Name, "hook", hook.String(), "id", string(p.ID))
	notes = notes[:min(len(notes), room)]
	for _, text := range printed[:room-len(notes)] {
		log.Info("an action logged", "text", text)
	}
	for _, note := range notes {
		if err != nil {
			log.Warn("an action failed", "cause", note)
		} else {
			log.Warn("a change by an action was ignored", "cause", note)
		}
	}
	return lines - room
}

// warmActions spares a staged revision's first requests the wait for a runner.
func (s *Server) warmActions(r *revision) {
	if r.actions != nil && !r.shared && s.config.Runners != nil {
		s.config.Runners.Warm(r.tenant)
	}
}
