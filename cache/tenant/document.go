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
	// Name is required in an import, and otherwise comes from the URL or the file's name.
	Name string `json:"name,omitempty"`
	// Profile names a profile, which supplies what the tenant leaves out.
	Profile string `json:"profile,omitempty"`
	// Hosts are the names, IP addresses and wildcards that the tenant serves, with no scheme, port or path.
	//
	// Hosts are distinct, and in lower-case ASCII. A wildcard is "*.example.com", and an IPv6
	// address has brackets.
	Hosts []string `json:"hosts,omitempty"`
	// Origins are the servers that requests go to. This is short for origin_groups.default.origins.
	//
	// Origins and OriginGroups are as they were written. Group puts them together.
	Origins []Origin `json:"origins,omitempty"`
	// OriginGroups are sets of origins, by name. A route chooses one.
	OriginGroups map[string]OriginGroup `json:"origin_groups,omitempty"`
	// Routes are where requests go, by protocol, host and path. They have no order. By default, one takes everything.
	Routes []Route `json:"routes,omitempty"`
	// RuleSets are lists of rules, by name. A set runs on the routes that name it.
	RuleSets map[string][]Rule `json:"rule_sets,omitempty"`
	// Actions are scripts, by name, which routes and rules call.
	Actions map[string]EdgeAction `json:"actions,omitempty"`
	// WAF refuses requests before they are routed.
	WAF *WAF `json:"waf,omitempty"`
	// TLS says which certificate clients are shown. By default, one from the cluster's own authority.
	TLS *TLS `json:"tls,omitempty"`
	// Limits are what each node allows the tenant.
	Limits *Limits `json:"limits,omitempty"`
	// ShardSize is how many of a node's workers serve the tenant. By default, it is automatic.
	ShardSize *int `json:"shard_size,omitempty"`
	// Labels are names and texts, by which lists and imports select tenants.
	Labels map[string]string `json:"labels,omitempty"`
	// Placement is the only regions that load and serve the tenant. By default, all do.
	Placement *Placement `json:"placement,omitempty"`
	// Fault makes Lintel's own processes fail, as a drill. It needs nodes with --allow-faults.
	Fault *Fault `json:"fault,omitempty"`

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
