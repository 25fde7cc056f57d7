package tenant

import (
	"strings"
)

// surelyEncoded is a length at which base64 is taken for a key, even with no BEGIN line to say so.
const surelyEncoded = 44

// withoutKeys takes the pieces of private keys out of the faults of a text. A key that is pasted in
// the wrong place, or badly indented, can turn up as any value or field name.
func withoutKeys(faults Errors, text string) Errors {
	keys := keyBodies(text)
	hide := func(word string) string {
		prose := strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == ""
		mixed := word != strings.ToLower(word) && word != strings.ToUpper(word)
		if !prose && strings.Contains(keys, word) || mixed && len(word) >= surelyEncoded {
			return "…"
		}
		return word
	}
	for i, fault := range faults {
		faults[i].Path = mapWords(fault.Path, hide)
		faults[i].Message = mapWords(fault.Message, hide)
	}
	return faults
}

// mapWords replaces each run of four or more of base64's characters.
func mapWords(text string, replace func(string) string) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
	var mapped strings.Builder
	for text != "" {
		length := len(text) - len(strings.TrimLeft(text, alphabet))
		if length >= 4 {
			mapped.WriteString(replace(text[:length]))
		} else {
			if length == 0 && text[0] == '\\' {
				length = min(len(`\n`), len(text)) // an escape's letter is no part of the next word
			}
			length = max(length, 1)
			mapped.WriteString(text[:length])
		}
		text = text[length:]
	}
	return mapped.String()
}

// keyBodies joins what follows the BEGIN line of each private key, up to the next rule of dashes.
func keyBodies(text string) string {
	var bodies strings.Builder
	for _, part := range strings.Split(text, "BEGIN ")[1:] {
		if label, rest, _ := strings.Cut(part, "--"); strings.Contains(label, "PRIVATE") {
			body, _, _ := strings.Cut(strings.TrimLeft(rest, "-"), "--")
			bodies.WriteString(body)
		}
	}
	return bodies.String()
}
