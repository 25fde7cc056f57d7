package origin

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"sync/atomic"

	"lintel/proxy/exchange"
)

const (
	cookiePrefix = "lintel_affinity_"
	nameBytes    = 4
	tokenBytes   = 12
)

// IsAffinityCookie reports whether a Set-Cookie is one that pins a client to an origin.
func IsAffinityCookie(value []byte) bool { return bytes.HasPrefix(value, []byte(cookiePrefix)) }

// secret keys the tokens. Without a key, anybody could find an origin's address by hashing guesses.
type secret struct {
	file string
	key  atomic.Pointer[[sha256.Size]byte]
}

// get returns nil while the file cannot be read.
func (s *secret) get() []byte {
	if key := s.key.Load(); key != nil {
		return key[:]
	}
	var text []byte
	if s.file != "" {
		if text, _ = os.ReadFile(s.file); len(text) == 0 {
			return nil
		}
	}
	key := sha256.Sum256(append([]byte(cookiePrefix), text...))
	s.key.Store(&key)
	return key[:]
}

// affinity is a group's cookie. Its value is a token that depends on the origin's URL, and on no other
// setting, so that clients stay where they are when the tenant changes.
type affinity struct {
	group  *Group
	prefix []byte                   // the cookie's name and "="
	tokens atomic.Pointer[[]string] // one for each member
}

func newAffinity(g *Group) *affinity {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", g.tenant, g.name))
	return &affinity{group: g, prefix: fmt.Appendf(nil, "%s%x=", cookiePrefix, sum[:nameBytes])}
}

// known returns nil until there is a secret.
func (a *affinity) known() []string {
	if tokens := a.tokens.Load(); tokens != nil {
		return *tokens
	}
	g := a.group
	key := g.pool.secret.get()
	if key == nil {
		return nil
	}
	tokens := make([]string, len(g.members))
	for i := range tokens {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%q %q %q", g.tenant, g.name, g.members[i].url)
		tokens[i] = hex.EncodeToString(mac.Sum(nil)[:tokenBytes])
	}
	a.tokens.Store(&tokens)
	return tokens
}

// pinned returns the enabled member that the request's cookie names, or nobody.
func (a *affinity) pinned(header exchange.Header) int {
	if a == nil {
		return nobody
	}
	sent := a.sent(header)
	for i, token := range a.known() {
		if string(sent) == token && !a.group.disabled.has(i) {
			return i
		}
	}
	return nobody
}

func (a *affinity) sent(header exchange.Header) []byte {
	for _, f := range header {
		if !exchange.EqualFold(f.Name, "Cookie") {
			continue
		}
		for list := f.Value; len(list) > 0; {
			var cookie []byte
			cookie, list, _ = bytes.Cut(list, []byte(";"))
			if token, ok := bytes.CutPrefix(exchange.TrimSpace(cookie), a.prefix); ok {
				return token
			}
		}
	}
	return nil
}

// pin has the client come back to m, unless its cookie says so already.
func (a *affinity) pin(x *exchange.Exchange, m *member, pinned int) {
	if a == nil || pinned != nobody && a.group.members[pinned].url == m.url {
		return
	}
	for i, token := range a.known() {
		if &a.group.members[i] != m {
			continue
		}
		cookie := append(append(append(x.Scratch(), a.prefix...), token...), "; Path=/; HttpOnly"...)
		if x.TLS {
			cookie = append(cookie, "; Secure"...)
		}
		cookie = x.Keep(cookie)
		x.Response.Header.Add(x.Text("Set-Cookie"), cookie)
	}
}
