package raftfsm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"lintel/pipeline"
	"lintel/pipeline/ring"
)

// Command is one log entry. Exactly one field besides Time and Author is set. Every
// command is harmless to repeat, so one whose answer was lost can be sent again.
type Command struct {
	// Time is the leader's clock; Apply has none of its own.
	Time time.Time `json:"time"`
	// Author is who asked for it, if anybody did.
	Author string `json:"author,omitempty"`

	Enrol  *Enrolment            `json:"enrol,omitempty"`
	Rings  map[string]ring.Ring  `json:"rings,omitempty"` // by node id
	Policy *pipeline.PolicyPatch `json:"policy,omitempty"`
	// Authority is the cluster's certificate authority, key and all, sealed. The first stands.
	Authority []byte `json:"authority,omitempty"`
	// Move drains or removes a node.
	Move *Move `json:"move,omitempty"`
	// Change starts a rollout.
	Change *Change `json:"change,omitempty"`
	// Stage puts part of an import aside, for a later Change of the same rollout.
	Stage *Change `json:"stage,omitempty"`
	// FilePart brings some of a dataset's file, and EndLeases says of files that their senders are done.
	FilePart  *FilePart `json:"file_part,omitempty"`
	EndLeases []string  `json:"end_leases,omitempty"`
	// Discard forgets what was staged for the rollout that it names.
	Discard   string              `json:"discard,omitempty"`
	Decisions []pipeline.Decision `json:"decisions,omitempty"`
	Steer     *Steering           `json:"steer,omitempty"`
	// Sweep names a rollout whose step is to be carried to its next members.
	Sweep string `json:"sweep,omitempty"`
	// Soaked names rollouts whose soak is over.
	Soaked []string `json:"soaked,omitempty"`
	// Ripen brings revisions to the fallback pool.
	Ripen *Ripening `json:"ripen,omitempty"`
	// Rotation notes in the audit trail that the cluster secret is being changed.
	Rotation bool `json:"rotation,omitempty"`
	// Ruling records that a tenant enters or leaves quarantine.
	Ruling *Ruling `json:"ruling,omitempty"`
	// Purge voids some of a tenant's stored responses.
	Purge *Purge `json:"purge,omitempty"`
	// Upgrade begins the move to another build, or takes it a step further.
	Upgrade *UpgradeStep `json:"upgrade,omitempty"`
	// Backup records an attempt to store one.
	Backup *Backup `json:"backup,omitempty"`
	// Drill records that one was held.
	Drill *Drill `json:"drill,omitempty"`
	// ACME is a step in ordering certificates.
	ACME *ACMEStep `json:"acme,omitempty"`
	// Grant and Revoke make and end a token of the admin API.
	Grant  *Token      `json:"grant,omitempty"`
	Revoke *Revocation `json:"revoke,omitempty"`
}

// Steering is an operator's word on a rollout.
type Steering struct {
	Rollout string `json:"rollout"`
	Verb    Verb   `json:"verb"`
}

// Verb is what a Steering asks for.
type Verb string

// The verbs.
const (
	Pause  Verb = "pause"
	Resume Verb = "resume"
	Abort  Verb = "abort"
)

// Enrolment adds a node to the cluster, or brings its record up to date.
type Enrolment struct {
	Node Node `json:"node"`
	// Replaces is the id of a node, now gone, whose name this one may take.
	Replaces string `json:"replaces,omitempty"`
}

// Change is a set of proposals that travel as one rollout.
type Change struct {
	// Rollout is the id to give it. The sender chooses, so that it can ask again.
	Rollout   string     `json:"rollout"`
	Proposals []Proposal `json:"proposals,omitempty"`
	pipeline.Intent
	// Note says for the audit trail where the proposals came from.
	Note string `json:"note,omitempty"`
	// Confirm is how many tenants the sender knows it to delete.
	Confirm int `json:"confirm,omitempty"`
	// Staged is how many proposals earlier Stage commands brought.
	Staged int `json:"staged,omitempty"`
	// Partial lets the rest go ahead when some proposals are rejected.
	Partial bool `json:"partial,omitempty"`
	// Policy comes with a restore, for a cluster whose own has never been set.
	Policy *pipeline.PolicyPatch `json:"policy,omitempty"`
}

// Proposal is a tenant's next revision, as a taster passed it.
type Proposal struct {
	Tenant string `json:"tenant"`
	Content
	Document []byte `json:"document,omitempty"`
	// View is Document with its secrets masked, if it has any.
	View []byte       `json:"view,omitempty"`
	If   Precondition `json:"if,omitzero"`
	// Line is its place in an import.
	Line int `json:"line,omitempty"`
}

// Precondition is what a tenant's wanted revision must be for a proposal to stand.
type Precondition struct {
	Exists bool     `json:"exists,omitempty"`
	Absent bool     `json:"absent,omitempty"`
	OneOf  []uint64 `json:"one_of,omitempty"`
	NoneOf []uint64 `json:"none_of,omitempty"`
	// Base is the revision that the proposal took its secrets from, if it took any.
	Base uint64 `json:"base,omitempty"`
	// Checked is the log index as of which it was tasted with the shared things that it uses,
	// and a shared thing with its users. It is 0 if it was not.
	Checked uint64 `json:"checked,omitempty"`
}

func (p Precondition) holds(wanted Revision) bool {
	if !wanted.Exists() {
		return !p.Exists && len(p.OneOf) == 0
	}
	return !p.Absent && !slices.Contains(p.NoneOf, wanted.Number) &&
		(len(p.OneOf) == 0 || slices.Contains(p.OneOf, wanted.Number))
}

// Result is what applying a Command came to.
type Result struct {
	Index uint64 `json:"index"`
	// Refused is set if nothing was done, for the reasons in Rejections.
	Refused bool `json:"refused,omitempty"`
	// Rejections holds the first of the Rejected proposals.
	Rejections []Rejection `json:"rejections,omitempty"`
	Rejected   int         `json:"rejected,omitempty"`
	// Changed is set if Rollout was started. If not, every document was already
	// the wanted one, and Rollout, if set, is the one that carried it.
	Changed bool   `json:"changed,omitempty"`
	Rollout string `json:"rollout,omitempty"`
	// Joined names the running rollouts that carry the documents which were already wanted.
	Joined []string `json:"joined,omitempty"`
}

// maxListed bounds each list in a Result.
const maxListed = 100

func (r *Result) reject(rejection Rejection) {
	r.Rejected++
	if len(r.Rejections) < maxListed {
		r.Rejections = append(r.Rejections, rejection)
	}
}

// absorb adds what came of another part of the same change.
func (r *Result) absorb(part Result) {
	r.Rejected += part.Rejected
	r.Rejections = append(r.Rejections, part.Rejections[:min(len(part.Rejections), maxListed-len(r.Rejections))]...)
	r.Rollout = cmp.Or(r.Rollout, part.Rollout)
	for _, id := range part.Joined {
		r.join(id)
	}
}

func (r *Result) join(rollout string) {
	if r.Rollout = rollout; len(r.Joined) < maxListed && !slices.Contains(r.Joined, rollout) {
		r.Joined = append(r.Joined, rollout)
	}
}

func refusal(code Code, message string) Result {
	return Result{Refused: true, Rejected: 1, Rejections: []Rejection{{Code: code, Message: message}}}
}

// Rejection says why a command, or one proposal in it, could not stand.
type Rejection struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Line    int    `json:"line,omitempty"`
}

// Code names a kind of Rejection.
type Code string

// The codes.
const (
	HostTaken          Code = "host_taken"
	PreconditionFailed Code = "precondition_failed"
	StaleBase          Code = "stale_base"
	Unconfirmed        Code = "confirmation_required"
	Entangled          Code = "entangled"
	RolloutEnded       Code = "rollout_ended"
	NotFound           Code = "not_found"
	Frozen             Code = "frozen"
	NameTaken          Code = "name_taken"
	ImportExpired      Code = "import_expired"
	Repeated           Code = "repeated"
	UnknownReference   Code = "unknown_reference"
	InUse              Code = "in_use"
	QuarantineFull     Code = "quarantine_full"
)

func (c Command) encode() ([]byte, error) {
	body, err := json.Marshal(c)
	return append([]byte{byte(c.format())}, body...), err
}

func decodeCommand(entry []byte) (Command, error) {
	var c Command
	if len(entry) == 0 {
		return c, errors.New("the entry is empty")
	}
	if err := checkFormat(uint64(entry[0])); err != nil {
		return c, err
	}
	err := json.Unmarshal(entry[1:], &c)
	return c, err
}

func checkFormat(format uint64) error {
	if format > Format {
		return fmt.Errorf("it has format %d, and this build reads up to %d: run a newer lintel", format, Format)
	}
	return nil
}
