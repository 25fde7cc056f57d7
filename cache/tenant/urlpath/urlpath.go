// Package urlpath gives a URL's path the one spelling in which it is compared. A route's patterns
// and a request's path both pass through it, so validation and matching cannot disagree.
//
// It keeps no state, and takes any bytes.
package urlpath

// MaxPattern is the most bytes that a route's pattern may have, once it is normalised.
const MaxPattern = 512

const upperHex = "0123456789ABCDEF"

// Normalize appends path to dst, and stops early once dst is longer than limit, by three bytes at
// most. Escapes of unreserved characters are decoded, and the others are put in upper case. Bytes
// beyond ASCII, and a "%" that starts no escape, are escaped. No slash is gained or lost.
func Normalize(dst, path []byte, limit int) []byte {
	for len(path) > 0 && len(dst) <= limit {
		c, escaped := Unescape(path)
		if escaped {
			path = path[len("%00"):]
		} else {
			c, path = path[0], path[1:]
		}
		if escaped && !IsUnreserved(c) || c == '%' || c >= 0x80 {
			dst = AppendEscape(dst, c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// Fold appends a normalised path to dst in lower case.
func Fold(dst, path []byte) []byte {
	for _, c := range path {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		dst = append(dst, c)
	}
	return dst
}

// Dots counts the dots, plain or escaped, that text starts with, and returns what follows them.
func Dots(text []byte) (count int, rest []byte) {
	for ; len(text) > 0; count++ {
		if text[0] == '.' {
			text = text[1:]
		} else if c, ok := Unescape(text); ok && c == '.' {
			text = text[len("%2E"):]
		} else {
			break
		}
	}
	return count, text
}

// AppendEscape appends c as an escape.
func AppendEscape(dst []byte, c byte) []byte {
	return append(dst, '%', upperHex[c>>4], upperHex[c&0xF])
}

// Unescape decodes the escape that text starts with, if it starts with one.
func Unescape(text []byte) (byte, bool) {
	if len(text) < len("%00") || text[0] != '%' {
		return 0, false
	}
	high, highOK := hexValue(text[1])
	low, lowOK := hexValue(text[2])
	return high<<4 | low, highOK && lowOK
}

func hexValue(c byte) (byte, bool) {
	switch {
	case '0' <= c && c <= '9':
		return c - '0', true
	case 'a' <= c && c <= 'f':
		return c - 'a' + 10, true
	case 'A' <= c && c <= 'F':
		return c - 'A' + 10, true
	}
	return 0, false
}

// IsUnreserved reports whether c means the same in a URL, escaped or not.
func IsUnreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' ||
		c == '-' || c == '.' || c == '_' || c == '~'
}
