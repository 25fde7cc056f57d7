package route

import (
	"bytes"
	"fmt"

	"lintel/cache/tenant/urlpath"
)

// Why says in words how a target came to its match.
func (t *Table) Why(m Match, target []byte) string {
	raw, _ := splitQuery(target)
	path := urlpath.Normalize(nil, raw, t.longest)
	switch {
	case t.only != nil:
		return "it is the only route, and takes every request"
	case m.depth == exactMatch:
		return fmt.Sprintf("it has exactly the path %s, which beats any prefix", path)
	}
	prefix := bytes.Join(bytes.SplitAfter(path, []byte("/"))[:m.depth], nil)
	return fmt.Sprintf("%s* is the longest prefix of the path among the routes for this host and scheme", prefix)
}
