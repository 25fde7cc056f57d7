package tenant

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// The limits of DNS.
const (
	maxDomainLength     = 253
	maxDomainPartLength = 63
)

// checkHosts returns hosts in canonical spelling, without repeats.
func checkHosts(r *report, at *place, hosts []string) []string {
	checkCount(r, at, len(hosts), maxHosts)
	distinct := make([]string, 0, len(hosts))
	seen := map[string]bool{}
	for i, written := range hosts {
		host, err := canonicalHost(strings.TrimSpace(written))
		if err != nil {
			r.fault(at.item(i), "%v", err)
		} else if !seen[host] {
			seen[host] = true
			distinct = append(distinct, host)
		}
	}
	return distinct
}

func canonicalHost(written string) (string, error) {
	if strings.Contains(written, "@") {
		return "", errors.New(`a host cannot have a user name or password; write only what follows the "@"`)
	}
	bare, extras := stripURL(written)
	host, err := canonicalBareHost(bare)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s is not a host: %w", quote(written), err)
	case len(extras) > 0:
		return "", fmt.Errorf("%s has %s, but a tenant is found by its host alone; write %q",
			quote(written), strings.Join(extras, " and "), host)
	}
	return host, nil
}

// stripURL takes away, and names, the parts of a URL that surround a host.
func stripURL(written string) (host string, extras []string) {
	host = written
	if _, rest, ok := strings.Cut(host, "://"); ok {
		host, extras = rest, append(extras, "a scheme")
	}
	host, _, hasPath := strings.Cut(host, "/")
	if name, port, err := net.SplitHostPort(host); err == nil && isDigits(port) {
		host, extras = name, append(extras, "a port")
	}
	if hasPath {
		extras = append(extras, "a path")
	}
	return host, extras
}

func canonicalBareHost(host string) (string, error) {
	if suffix, ok := strings.CutPrefix(host, "*."); ok {
		domain, err := canonicalDomain(suffix)
		if err == nil && len("*.")+len(domain) > maxDomainLength {
			err = domainTooLong()
		}
		return "*." + domain, err
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		host = host[1 : len(host)-1]
	}
	address, err := canonicalAddress(host)
	return bracketed(address), err
}

// canonicalAddress spells a domain name or an IP address, the latter without brackets.
func canonicalAddress(host string) (string, error) {
	ip, err := netip.ParseAddr(strings.TrimSuffix(host, "."))
	switch {
	case err != nil:
		return canonicalDomain(host)
	case ip.Zone() != "":
		return "", errors.New("an IPv6 zone means something on one machine only; leave it out")
	}
	return ip.String(), nil
}

func bracketed(address string) string {
	if strings.Contains(address, ":") {
		return "[" + address + "]"
	}
	return address
}

func canonicalDomain(written string) (string, error) {
	// Punycode takes quadratic time, so a name that cannot fit does not get that far.
	if len(written) > utf8.UTFMax*maxDomainLength {
		return "", domainTooLong()
	}
	domain, err := toASCII(written)
	if err != nil {
		return "", errors.New("it is not a valid international domain name")
	}
	domain = strings.TrimSuffix(domain, ".")
	switch {
	case domain == "":
		return "", errors.New("the name is empty")
	case len(domain) > maxDomainLength:
		return "", domainTooLong()
	}
	for part := range strings.SplitSeq(domain, ".") {
		if err := checkDomainPart(part); err != nil {
			return "", err
		}
	}
	if isDigits(domain[strings.LastIndexByte(domain, '.')+1:]) {
		return "", errors.New("it ends in a number, but is not an IP address such as 192.0.2.1")
	}
	return domain, nil
}

func toASCII(domain string) (string, error) {
	foreign := func(r rune) bool { return !isLowerOrDigit(r) && r != '.' && r != '-' }
	if !strings.ContainsFunc(domain, foreign) && !strings.Contains(domain, "xn--") {
		return domain, nil
	}
	// As browsers do it: real names have underscores, and hyphens in the third and fourth place.
	return idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false)).ToASCII(domain)
}

func checkDomainPart(part string) error {
	for _, r := range part {
		switch {
		case r == '*':
			return errors.New(`"*" can only be the whole first part of a tenant's host, as in "*.example.com"`)
		case r == ',' || r == ' ':
			return fmt.Errorf("it has %q; give each name an entry of its own in the list", r)
		case !isLowerOrDigit(r) && r != '-' && r != '_':
			return fmt.Errorf("a name cannot have the character %q", r)
		}
	}
	switch {
	case part == "":
		return errors.New("it starts with a dot, or has two in a row")
	case len(part) > maxDomainPartLength:
		return fmt.Errorf("a part between dots is longer than the limit of %d characters", maxDomainPartLength)
	case part[0] == '-' || part[len(part)-1] == '-':
		return errors.New("a part between dots cannot start or end with a hyphen")
	}
	return nil
}

func domainTooLong() error {
	return fmt.Errorf("the name is longer than the limit of %d characters", maxDomainLength)
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}
