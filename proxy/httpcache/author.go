package httpcache

import (
	"lintel/cache/store"
	"lintel/proxy/httpcache/purge"
)

// Author is the revisions under which answers are stored. Their tags let a rollback purge just those answers.
type Author struct {
	tags    string
	profile uint64 // its key, or 0
}

// AuthorOf names a tenant's revision.
func AuthorOf(tenant string, revision uint64) Author {
	return Author{tags: purge.RevisionTag(tenant, revision) + ","}
}

// With adds the revision of the tenant's profile.
func (a Author) With(profile string, revision uint64) Author {
	return Author{tags: a.tags + purge.RevisionTag(profile, revision) + ",", profile: store.KeyOf(profile)}
}
