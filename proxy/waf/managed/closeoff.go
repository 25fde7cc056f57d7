package managed

import (
	"bytes"
	"mime"
	"slices"
	"unicode/utf8"
)

// closeOff makes a whole document of the start of one, so that a parser neither calls it malformed nor
// drops the value that the limit fell in. A fault that comes earlier stays. It does not write to start.
func closeOff(start []byte, processor, contentType string) []byte {
	start = wholeRunes(start)
	switch processor {
	case "JSON":
		return closeJSON(start)
	case "XML":
		return closeXML(start)
	case "MULTIPART":
		return closeMultipart(start, contentType)
	}
	return withoutUnfinished(start, '%', len("%ff")-1)
}

func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

// withoutUnfinished drops an escape that begins among the last few bytes.
func withoutUnfinished(text []byte, escape byte, few int) []byte {
	from := max(0, len(text)-few)
	if i := bytes.LastIndexByte(text[from:], escape); i >= 0 {
		return text[:from+i]
	}
	return text
}

func closeJSON(text []byte) []byte {
	var (
		closers []byte
		whole   int  // up to here, only closers are missing
		isValue bool // a string that began here would be no key
		quote   []byte
	)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '{', '[':
			closers, whole, isValue = append(closers, c+('}'-'{')), i+1, c == '['
		case '}', ']':
			closers, whole = closers[:max(0, len(closers)-1)], i+1
		case ',':
			whole, isValue = i, bytes.HasSuffix(closers, []byte("]"))
		case ':':
			isValue = true
		case '"':
			end, closed := stringEnd(text, i+1)
			if isValue || len(closers) == 0 {
				if whole = end; !closed {
					quote = []byte(`"`)
				}
			}
			if i = end - 1; !closed {
				i = len(text)
			}
		}
	}
	slices.Reverse(closers)
	return slices.Concat(text[:whole], quote, closers)
}

// stringEnd is just past the closing quote, or else past the last whole character or escape.
func stringEnd(text []byte, i int) (end int, closed bool) {
	for i < len(text) {
		size := 1
		switch {
		case text[i] == '"':
			return i + 1, true
		case bytes.HasPrefix(text[i:], []byte(`\u`)):
			size = len(`\u0000`)
		case text[i] == '\\':
			size = len(`\n`)
		}
		if i+size > len(text) {
			break
		}
		i += size
	}
	return i, false
}

// closeXML leaves elements open, which Coraza allows.
func closeXML(text []byte) []byte {
	const longestEntity = len("&#x10ffff;")
	if bytes.LastIndex(text, []byte("<![CDATA[")) > bytes.LastIndex(text, []byte("]]>")) {
		return slices.Concat(bytes.TrimRight(text, "]"), []byte("]]>"))
	}
	text = withoutUnfinished(text, '&', longestEntity)
	open := bytes.LastIndexByte(text, '<')
	if open <= bytes.LastIndexByte(text, '>') {
		return text
	}
	// The limit fell in a tag. It is closed within the value of an attribute, or after the last one.
	whole, quote := open, byte(0)
	for i := open; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			whole, quote = i+1, 0
		}
	}
	switch {
	case quote != 0:
		return slices.Concat(text, []byte{quote, '>'})
	case whole > open:
		return slices.Concat(text[:whole], []byte(">"))
	}
	return text[:open]
}

func closeMultipart(text []byte, contentType string) []byte {
	_, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return text
	}
	delimiter := []byte("\r\n--" + params["boundary"])
	last := max(0, bytes.LastIndex(text, delimiter))
	if !bytes.Contains(text[last:], []byte("\r\n\r\n")) {
		text = text[:last] // the limit fell in a part's headers
	} else if i := bytes.LastIndexByte(text, '\r'); bytes.HasPrefix(delimiter, text[i:]) && !bytes.HasSuffix(text[:i], []byte("\r\n")) {
		text = text[:i] // or in a delimiter
	}
	return slices.Concat(text, delimiter, []byte("--\r\n"))
}
