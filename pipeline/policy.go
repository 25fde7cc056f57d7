package pipeline

import (
	"fmt"
	"strings"
	"time"

	"lintel/pipeline/ring"
)

// Bakes can be short, but never absent.
const (
	minBake = Duration(200 * time.Millisecond)
	maxWait = Duration(7 * 24 * time.Hour)
)

// MaxFallbackLag is the longest that a policy may have.
const MaxFallbackLag = maxWait

// datasetBakes is how many times longer a dataset bakes, unless the policy says how long.
const datasetBakes = 3

// Policy is the pace of a cluster's rollouts.
type Policy struct {
	// CanaryBake is how long a change is watched at the canary.
	CanaryBake Duration `json:"canary_bake"`
	// WaveBake is how long it is watched in each later ring.
	WaveBake Duration `json:"wave_bake"`
	// DatasetBake takes the place of both bakes for a dataset that is in use. By default, it is a multiple of them.
	//
	// DatasetBake takes the place of both for a dataset that is in use. If it is 0, they are multiplied by datasetBakes.
	DatasetBake Duration `json:"dataset_bake,omitempty"`
	// Soak is how long a revision must have been complete to be last known good.
	Soak Duration `json:"soak"`
	// FallbackLag is how long a revision must have been last known good to reach the fallback pool.
	FallbackLag Duration `json:"fallback_lag"`
	// Frozen refuses new changes, and holds those that have begun in the ring that they are in. Rollbacks go on.
	Frozen bool `json:"frozen"`
	// Goal is the loss that the cluster is meant to survive. By default, that of a node.
	//
	// Goal is empty in a policy that was stored without one, which means SurviveNode.
	Goal Goal `json:"goal,omitempty"`
	// Backup says where backups are kept, and who can read them.
	//
	// Backup is nil if nothing is said of backups. It is never changed in place.
	Backup *BackupPolicy `json:"backup,omitempty"`
	// ACME says where certificates are ordered.
	//
	// ACME is nil if nothing is said of certificates. It is never changed in place.
	ACME *ACMEPolicy `json:"acme,omitempty"`
	// DNS says what the nodes answer for the cluster's name.
	//
	// DNS is nil if the cluster has no name. It is never changed in place.
	DNS *DNSPolicy `json:"dns,omitempty"`
}

// DefaultPolicy is the policy of a new cluster.
func DefaultPolicy() Policy {
	return Policy{
		CanaryBake: Duration(10 * time.Second),
		WaveBake:   Duration(5 * time.Second),
		Soak:       Duration(10 * time.Minute),
		Goal:       SurviveNode,

		FallbackLag: Duration(24 * time.Hour),
	}
}

func (p Policy) String() string {
	return fmt.Sprintf("canary_bake %v, wave_bake %v, dataset_bake %v, soak %v, fallback_lag %v, frozen %v, goal %v, backup %v, acme %v, dns %v",
		p.CanaryBake, p.WaveBake, p.DatasetBake, p.Soak, p.FallbackLag, p.Frozen, p.Goal, p.Backup, p.ACME, p.DNS)
}

func (p Policy) bake(r ring.Ring) time.Duration {
	switch r {
	case ring.None:
		return 0
	case ring.Canary:
		return time.Duration(p.CanaryBake)
	default:
		return time.Duration(p.WaveBake)
	}
}

// PolicyPatch changes the fields of a Policy that it sets.
type PolicyPatch struct {
	CanaryBake  *Duration `json:"canary_bake,omitempty"`
	WaveBake    *Duration `json:"wave_bake,omitempty"`
	DatasetBake *Duration `json:"dataset_bake,omitempty"`
	Soak        *Duration `json:"soak,omitempty"`
	FallbackLag *Duration `json:"fallback_lag,omitempty"`
	Frozen      *bool     `json:"frozen,omitempty"`

	Goal   *Goal         `json:"goal,omitempty"`
	Backup *BackupPolicy `json:"backup,omitempty"`
	ACME   *ACMEPolicy   `json:"acme,omitempty"`
	DNS    *DNSPatch     `json:"dns,omitempty"`
}

// Check calls complain for each field that is out of range.
func (p PolicyPatch) Check(complain func(field, message string)) {
	check := func(field string, value *Duration, least Duration) {
		if value != nil && (*value < least || *value > maxWait) {
			complain(field, fmt.Sprintf("must be between %s and %s, not %s", least, maxWait, *value))
		}
	}
	check("canary_bake", p.CanaryBake, minBake)
	check("wave_bake", p.WaveBake, minBake)
	if p.DatasetBake != nil && *p.DatasetBake != 0 {
		check("dataset_bake", p.DatasetBake, minBake)
	}
	check("soak", p.Soak, 0)
	check("fallback_lag", p.FallbackLag, 0)
	p.Goal.check(complain)
	p.Backup.check(complain)
	p.ACME.check(complain)
	p.DNS.check(complain)
}

// With returns the policy after the patch.
func (p Policy) With(patch PolicyPatch) Policy {
	set(&p.CanaryBake, patch.CanaryBake)
	set(&p.WaveBake, patch.WaveBake)
	set(&p.DatasetBake, patch.DatasetBake)
	set(&p.Soak, patch.Soak)
	set(&p.FallbackLag, patch.FallbackLag)
	set(&p.Frozen, patch.Frozen)
	set(&p.Goal, patch.Goal)
	p.Backup = p.Backup.with(patch.Backup)
	p.ACME = p.ACME.with(patch.ACME)
	p.DNS = p.DNS.with(patch.DNS)
	return p
}

func set[T Duration | Goal | bool](field, value *T) {
	if value != nil {
		*field = *value
	}
}

// Duration is a time.Duration that is written as people write it: "10m", "500ms".
type Duration time.Duration

func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf(`%q is not a duration such as "500ms", "10s" or "10m"`, text)
	}
	*d = Duration(parsed)
	return nil
}
