package tenant

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// Origin is a server that a tenant's requests go to. A nil field was left out.
type Origin struct {
	// URL is http://, https:// or h2c://, a host, and a port if it is not the scheme's.
	URL OriginURL `json:"url" tenant:"required,short"`
	// Priority ranks the origins: the lowest that is healthy is used. By default, 1.
	Priority *int `json:"priority,omitempty"`
	// Weight is its share among origins of the same priority. By default, 50.
	Weight *int `json:"weight,omitempty"`
	// Enabled says whether it gets requests. By default, true.
	Enabled *bool `json:"enabled,omitempty"`
	// Region has the nodes with this --region prefer it. By default, it is near every node.
	Region string `json:"region,omitempty"`
	// HostHeader is the Host that it is sent, with a port if need be. By default, the client's.
	HostHeader string `json:"host_header,omitempty"`
	// Protocol is the version of HTTP that is spoken to it. By default, auto.
	Protocol string `json:"protocol,omitempty"`
	// TLS says how an https origin is verified, and what it is shown.
	TLS *OriginTLS `json:"tls,omitempty"`
}

func (o *Origin) check(r *report, at *place) {
	if at.node.kind == kindString {
		o.checkAllowed(r, at)
		return
	}
	o.checkAllowed(r, at.field("url"))
	checkRange(r, at, "priority", o.Priority, 1, maxPriority)
	if o.Weight != nil && *o.Weight == 0 {
		r.reject(at.field("weight"), "is 0; it must be from 1 to %d. To send an origin nothing, set enabled: false", maxWeight)
	}
	checkRange(r, at, "weight", o.Weight, 1, maxWeight)
	o.Region = respell(r, at, "region", o.Region, canonicalRegion)
	o.HostHeader = respell(r, at, "host_header", o.HostHeader, canonicalHostHeader)
	o.Protocol = respell(r, at, "protocol", o.Protocol, oneOf("auto", "http1", "http2"))
	if o.URL.H2C && o.Protocol == "http1" {
		r.fault(at.field("protocol"), "is http1, but the scheme h2c:// means http2; use http://, or leave this out")
	}
	if o.TLS != nil && !o.URL.TLS && !r.unread[at.field("url").path] {
		r.fault(at.field("tls"), "is only for an https origin; start the URL with https://, or leave this out")
	}
}

func (o *Origin) checkAllowed(r *report, url *place) {
	if r.checkOrigin == nil || o.URL.Host == "" {
		return
	}
	if err := r.checkOrigin(o.URL); err != nil {
		r.fault(url, "%v", err)
	}
}

// MarshalJSON writes the short form, the URL alone, if that says it all.
func (o Origin) MarshalJSON() ([]byte, error) {
	if o == (Origin{URL: o.URL}) {
		return json.Marshal(o.URL)
	}
	type fields Origin
	return json.Marshal(fields(o))
}

// canonicalRegion keeps the case, as a node's --region does.
func canonicalRegion(written string) (string, error) {
	if checkPartName(written) != nil {
		return "", fmt.Errorf("%s is not a region: write it as it is in the --region of its nodes", quote(written))
	}
	return written, nil
}

// canonicalHostHeader spells a host, and a port if there is one.
func canonicalHostHeader(written string) (string, error) {
	if strings.ContainsAny(written, "/@") {
		return "", errors.New(`must be a host, with a port if need be, as in "app.example.com:8443"; leave out the rest of the URL`)
	}
	var u OriginURL
	if err := u.setAuthority(written); err != nil {
		return "", fmt.Errorf("%s is not a host: %w", quote(written), err)
	}
	if _, _, err := net.SplitHostPort(written); err == nil {
		return net.JoinHostPort(u.Host, strconv.Itoa(int(u.Port))), nil
	}
	return bracketed(u.Host), nil
}

// OriginURL says where an origin is. Its text is such as "https://app.example.com:8443".
type OriginURL struct {
	TLS bool
	// H2C is the scheme h2c://, which is http:// with the protocol http2.
	H2C bool
	// Host is a lower-case ASCII name or an IP address, without brackets.
	Host string
	Port uint16
}

func (u OriginURL) scheme() (name string, defaultPort uint16) {
	switch {
	case u.TLS:
		return "https", 443
	case u.H2C:
		return "h2c", 80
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

// UnmarshalText reads an http, https or h2c URL that has nothing after its port but a slash.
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
	u.TLS, u.H2C = strings.EqualFold(scheme, "https"), strings.EqualFold(scheme, "h2c")
	if !u.TLS && !u.H2C && !strings.EqualFold(scheme, "http") {
		return fmt.Errorf("the scheme %s is not supported; an origin starts with http:// or https://, or h2c:// for HTTP/2 without TLS", quote(scheme))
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
