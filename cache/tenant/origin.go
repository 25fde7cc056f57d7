package tenant

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Origin is a server that a tenant's requests go to.
type Origin struct {
	URL OriginURL `json:"url" tenant:"required,short"`
}

func (*Origin) unsupportedFields() []string {
	return []string{"priority", "weight", "host_header", "enabled"}
}

// MarshalJSON writes the short form: the URL alone.
func (o Origin) MarshalJSON() ([]byte, error) {
	return json.Marshal(o.URL)
}

// OriginURL says where an origin is. Its text is such as "https://app.example.com:8443".
type OriginURL struct {
	TLS bool
	// Host is a lower-case ASCII name or an IP address, without brackets.
	Host string
	Port uint16
}

func (u OriginURL) scheme() (name string, defaultPort uint16) {
	if u.TLS {
		return "https", 443
	}
	return "http", 80
}

func (u OriginURL) String() string {
	scheme, defaultPort := u.scheme()
	text := scheme + "://" + bracketed(u.Host)
	if u.Port != defaultPort {
		text += ":" + strconv.Itoa(int(u.Port))
	}
	return text
}

// MarshalText gives the canonical spelling, which leaves out a default port.
func (u OriginURL) MarshalText() ([]byte, error) {
	return []byte(u.String()), nil
}

// UnmarshalText reads an http or https URL that has nothing after its port but a slash.
func (u *OriginURL) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	// First, so that no message repeats a password.
	if strings.Contains(written, "@") {
		return errors.New(`an origin's URL cannot carry credentials; remove the user name, the password and the "@"`)
	}
	scheme, rest, ok := strings.Cut(written, "://")
	if !ok {
		return explainMissingScheme(written)
	}
	u.TLS = strings.EqualFold(scheme, "https")
	if !u.TLS && !strings.EqualFold(scheme, "http") {
		return fmt.Errorf("the scheme %s is not supported; an origin starts with http:// or https://", quote(scheme))
	}

	authority, tail := rest, ""
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		authority, tail = rest[:i], strings.TrimLeft(rest[i:], "/")
	}
	if err := u.setAuthority(authority); err != nil {
		return fmt.Errorf("%s is not an origin: %w", quote(written), err)
	}
	if tail == "" {
		return nil
	}
	extra := "a path"
	switch tail[0] {
	case '?':
		extra = "a query"
	case '#':
		extra = "a fragment"
	}
	return fmt.Errorf("an origin cannot have %s, because each request brings its own; write %q", extra, u)
}

func (u *OriginURL) setAuthority(authority string) error {
	host := authority
	_, u.Port = u.scheme()
	switch {
	case strings.HasPrefix(authority, "[") && strings.HasSuffix(authority, "]"):
		host = authority[1 : len(authority)-1]
	case strings.Contains(authority, ":"):
		name, port, err := net.SplitHostPort(authority)
		if err != nil {
			return errors.New("write HOST:PORT after the scheme, with an IPv6 address in brackets, as in http://[::1]:9000")
		}
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return errors.New("the port must be a number from 1 to 65535")
		}
		host, u.Port = name, uint16(number)
	}
	var err error
	u.Host, err = canonicalAddress(host)
	return err
}

func explainMissingScheme(written string) error {
	authority, _, _ := strings.Cut(strings.TrimPrefix(written, "//"), "/")
	var probe OriginURL
	if strings.EqualFold(authority, "http") || strings.EqualFold(authority, "https") || probe.setAuthority(authority) != nil {
		return fmt.Errorf(`%s is not a URL; write a scheme (http:// or https://), a host and a port, as in "http://127.0.0.1:9000"`, quote(written))
	}
	return fmt.Errorf("%s has no scheme, so it is unclear whether to use TLS; write %s or %s",
		quote(written), quote("http://"+authority), quote("https://"+authority))
}
