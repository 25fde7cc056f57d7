package tenant

import (
	"cmp"
	"slices"
	"strings"
)

// The folders of shared things. One's whole name is such as "profiles/saas"; a tenant's has no slash.
const (
	Profiles     = "profiles"
	Certificates = "certificates"
)

// IsShared reports whether name is a profile's or a certificate's.
func IsShared(name string) bool { return strings.Contains(name, "/") }

// Folder returns the folder of a shared thing, or "" for a tenant.
func Folder(name string) string {
	if folder, _, shared := strings.Cut(name, "/"); shared {
		return folder
	}
	return ""
}

// ShortName returns a name without its folder.
func ShortName(name string) string { return name[strings.IndexByte(name, '/')+1:] }

// Noun is "tenant", "profile" or "certificate".
func Noun(name string) string { return nounOf(Folder(name)) }

func nounOf(folder string) string {
	if folder == Issued {
		return "issued certificate"
	}
	return cmp.Or(strings.TrimSuffix(folder, "s"), "tenant")
}

func sharedName(folder string) speller {
	return func(written string) (string, error) { return written, CheckNameIn(folder, written) }
}

// ProfileUsed returns the whole name of the document's profile, or "".
func (d *Document) ProfileUsed() string {
	if d.Profile == "" {
		return ""
	}
	return Profiles + "/" + d.Profile
}

// CertificateUsed returns the whole name of the certificate that the document itself refers to, or "".
func (d *Document) CertificateUsed() string {
	if d.TLS == nil || d.TLS.CertificateRef == "" {
		return ""
	}
	return Certificates + "/" + d.TLS.CertificateRef
}

// Uses lists, sorted, the shared things that the document itself names.
func (d *Document) Uses() []string {
	if d.block != nil {
		return d.block.ListsUsed()
	}
	if d.Profile == "" && d.CertificateUsed() == "" {
		return slices.Clone(d.datasets)
	}
	all := slices.Concat([]string{d.CertificateUsed()}, d.datasets, []string{d.ProfileUsed()})
	return slices.DeleteFunc(all, func(name string) bool { return name == "" })
}

func (d *Document) checkAsProfile(r *report, at *place) {
	if hosts := at.field("hosts"); hosts.node.present() {
		r.fault(hosts, "is not for a profile; each tenant that uses it lists its own")
	}
	if d.Profile != "" {
		r.fault(at.field("profile"), "is not for a profile, which cannot use another")
	}
	d.Hosts = nil
	for i, route := range d.Routes {
		if route.Hosts != nil {
			r.fault(at.field("routes").item(i).field("hosts"), "is not for a profile, whose routes take all the hosts of each tenant")
		}
	}
}
