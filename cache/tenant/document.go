package tenant

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
)

// Document is a tenant, a profile or a certificate, as its name says. One that comes from Parse is valid,
// and its values are in canonical spelling.
type Document struct {
	Name string `json:"name,omitempty"`
	// Profile is a name without its folder.
	Profile string `json:"profile,omitempty"`
	// Hosts are distinct, and in lower-case ASCII. A wildcard is "*.example.com", and an IPv6
	// address has brackets.
	Hosts []string `json:"hosts,omitempty"`
	// Origins and OriginGroups are as they were written. Group puts them together.
	Origins      []Origin               `json:"origins,omitempty"`
	OriginGroups map[string]OriginGroup `json:"origin_groups,omitempty"`
	Routes       []Route                `json:"routes,omitempty"`
	RuleSets     map[string][]Rule      `json:"rule_sets,omitempty"`
	Actions      map[string]EdgeAction  `json:"actions,omitempty"`
	WAF          *WAF                   `json:"waf,omitempty"`
	TLS          *TLS                   `json:"tls,omitempty"`
	Limits       *Limits                `json:"limits,omitempty"`
	ShardSize    *int                   `json:"shard_size,omitempty"`
	Labels       map[string]string      `json:"labels,omitempty"`
	Placement    *Placement             `json:"placement,omitempty"`
	Fault        *Fault                 `json:"fault,omitempty"`

	hasSecrets bool
	datasets   []string // the whole names of those that it reads, sorted
	canonical  []byte   // kept from parsing
	tree       *node    // of a profile, to tell its fields from a tenant's
	effective  *Document
	block      *Block
	manifest   *Manifest
}

func (d *Document) check(r *report, at *place) {
	if name := at.field("name"); name.node.present() {
		if err := CheckName(d.Name); err != nil {
			r.reject(name, "%v", err)
		}
	}
	d.Profile = respell(r, at, "profile", d.Profile, sharedName(Profiles))
	if r.folder == Profiles {
		d.checkAsProfile(r, at)
	} else {
		if hosts := at.field("hosts"); !hosts.node.present() {
			r.reject(hosts, "is required")
		}
		d.Hosts = checkHosts(r, at.field("hosts"), d.Hosts)
	}
	whole := r.folder == "" && d.Profile == "" && !r.unread["profile"]
	d.checkRoutes(r, at, d.checkGroups(r, at, whole))
	d.checkRuleSets(r, at, whole)
	d.checkActions(r, at, whole)
	if d.TLS != nil && !d.TLS.HasCertificate() && d.TLS.ACME == nil && d.TLS.ClientAuth == nil {
		d.TLS = nil
	}
	if d.TLS != nil {
		d.TLS.checkCoverage(r, at.field("tls").field("certificate"), d.toCover())
	}
	checkRange(r, at, "shard_size", d.ShardSize, 1, maxShardSize)
	if whole {
		d.Limits.checkBursts(r, at)
		d.WAF.checkProtects(r, at)
	}
	checkLabels(r, at.field("labels"), d.Labels)
	if d.Fault != nil && r.refuseFault {
		r.fault(at.field("fault"), "makes processes fail on purpose, and needs a node that was started with --allow-faults")
	}
}

func checkCount(r *report, at *place, count, limit int) {
	switch {
	case count == 0:
		r.fault(at, "is empty; it needs at least one entry")
	case count > limit:
		r.fault(at, "has %d entries; the limit is %d", count, limit)
	}
}

// Canonical returns the document as one line of JSON, without its name. Documents that differ
// only in spelling give the same bytes, and parsing those bytes gives them again. It holds the
// secrets, and no default that was left out. The caller must not change the bytes.
func (d *Document) Canonical() []byte {
	if d.canonical != nil {
		return d.canonical
	}
	unnamed := *d
	unnamed.Name = ""
	var body any = &unnamed
	if holdsCertificate(Folder(d.Name)) {
		body = d.TLS
	}
	if d.manifest != nil {
		body = d.manifest
	}
	if d.block != nil {
		body = d.block
	}
	canonical, err := json.Marshal(body)
	if err != nil {
		panic(fmt.Sprintf("tenant: a field's type has no JSON form: %v", err))
	}
	return canonical
}

// Digest returns the hex SHA-256 of a canonical document.
func Digest(canonical []byte) string {
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}
