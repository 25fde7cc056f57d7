package tenant

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"lintel/cache/tenant/urlpath"
)

// canonicalPattern spells "/exact" or "/prefix/*" as requests are compared with it.
func canonicalPattern(written string) (string, error) {
	if err := checkPath(written); err != nil {
		return "", err
	}
	literal := strings.TrimSuffix(written, "*")
	if strings.Contains(literal, "*") {
		return "", fmt.Errorf(`%s has a "*" before its end; a pattern is a whole path, or a prefix such as "/images/*"`, quote(written))
	}
	if literal != written && !strings.HasSuffix(literal, "/") {
		return "", fmt.Errorf(`in %s the "*" does not follow a slash; write %s for what is below it, and %s for itself`,
			quote(written), quote(literal+"/*"), quote(literal))
	}
	pattern := urlpath.Normalize(nil, []byte(written), math.MaxInt)
	if len(pattern) > urlpath.MaxPattern {
		return "", fmt.Errorf("has %d bytes; the limit is %d", len(pattern), urlpath.MaxPattern)
	}
	return string(pattern), nil
}

func canonicalOriginPath(written string) (string, error) {
	if err := checkPath(written); err != nil {
		return "", err
	}
	if before, _, found := strings.Cut(written, "*"); found {
		return "", fmt.Errorf(`%s has a "*", but the rest of the request's path is added anyway; write %s`, quote(written), quote(before))
	}
	return canonicalTarget(written)
}

// canonicalTarget spells a path, with or without a query, that is sent to origins. Only what is
// beyond ASCII is changed.
func canonicalTarget(written string) (string, error) {
	if err := checkTarget(written); err != nil {
		return "", err
	}
	var target strings.Builder
	for _, r := range written {
		if r < utf8.RuneSelf {
			target.WriteRune(r)
		} else {
			target.WriteString(url.PathEscape(string(r)))
		}
	}
	if target.Len() > maxTargetLength {
		return "", fmt.Errorf("has %d bytes; the limit is %d", target.Len(), maxTargetLength)
	}
	return target.String(), nil
}

func checkPath(written string) error {
	if err := checkTarget(written); err != nil {
		return err
	}
	if path, _, found := strings.Cut(written, "?"); found {
		return fmt.Errorf("%s has a query, which routes neither match nor change; write %s", quote(written), quote(path))
	}
	for segment := range strings.SplitSeq(written, "/") {
		if dots, rest := urlpath.Dots([]byte(segment)); len(rest) == 0 && (dots == 1 || dots == 2) {
			return fmt.Errorf("%s has the segment %s; write the path that it leads to", quote(written), quote(segment))
		}
	}
	return nil
}

func checkTarget(written string) error {
	switch {
	case strings.HasPrefix(written, "/"):
	case strings.Contains(written, "://"):
		return errors.New(`must be a path, not a URL; leave out the scheme and the host, and start with "/"`)
	default:
		return fmt.Errorf("%s does not start with a slash; write %s", quote(written), quote("/"+written))
	}
	for i, r := range written {
		switch {
		case r == '%':
			if _, ok := urlpath.Unescape([]byte(written[i:min(i+len("%00"), len(written))])); !ok {
				return fmt.Errorf(`%s has a "%%" that starts no escape; write it as %%25`, quote(written))
			}
		case r == ' ' || r == '#' || r == '\\' || !unicode.IsPrint(r):
			return fmt.Errorf("%s has the character %q, which a request cannot carry; remove it, or write it as %s",
				quote(written), r, url.PathEscape(string(r)))
		}
	}
	return nil
}
