package source

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"lintel/cache/tenant"
)

// Tenants is the folder that a tenant's name may be given with, and is otherwise without.
const Tenants = "tenants"

// Folders returns those of shared things.
func Folders() []string {
	return []string{tenant.Datasets, tenant.Certificates, tenant.Profiles, tenant.Blocks}
}

// ParseName returns the whole name for such as "shop", "tenants/shop" or "profiles/saas".
func ParseName(written string) (string, error) { return parseNameIn("", written) }

func parseNameIn(folder, written string) (string, error) {
	name := written
	if given, rest, ok := strings.Cut(written, "/"); ok {
		switch folder, name = given, rest; {
		case folder == Tenants:
			folder = ""
		case !slices.Contains(Folders(), folder):
			return "", fmt.Errorf("%q is not a name: before a slash goes one of %s, %s", written, Tenants, strings.Join(Folders(), ", "))
		}
	}
	return path.Join(folder, name), tenant.CheckNameIn(folder, name)
}

// Route returns the API's path for a whole name.
func Route(name string) string {
	return "/v1/" + cmp.Or(tenant.Folder(name), Tenants) + "/" + tenant.ShortName(name)
}
