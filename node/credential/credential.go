// Package credential reads the secrets that an operator gives on a command line, in a variable or
// in a file. It keeps no state, and no error of its shows the secret.
package credential

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"lintel/cache/tenant"
)

const (
	// MinLength is the fewest characters that a secret may have.
	MinLength = 32
	maxSize   = 4 << 10
)

// Read returns text, or what file holds, without a byte order mark or white space around it. They
// are the values of flag and of flag-file. If both are empty, so is the secret.
func Read(flag, text, file string) (string, error) {
	switch {
	case text != "" && file != "":
		return "", fmt.Errorf("give %s or %[1]s-file, not both", flag)
	case file != "":
		secret, err := ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("%s-file: %w", flag, err)
		}
		return secret, nil
	case text != "":
		return clean(flag, text)
	}
	return "", nil
}

// ReadFile returns the secret in a file.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(tenant.NewTextReader(file), maxSize+1))
	if err != nil {
		return "", err
	}
	return clean(path, string(text))
}

func clean(source, text string) (string, error) {
	secret := strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	switch length := utf8.RuneCountInString(secret); {
	case len(text) > maxSize:
		return "", fmt.Errorf("%s is longer than %d bytes", source, maxSize)
	case length < MinLength:
		return "", fmt.Errorf("%s has %d characters, and needs %d or more: `openssl rand -hex 32` makes one", source, length, MinLength)
	case strings.ContainsFunc(secret, unicode.IsControl):
		return "", fmt.Errorf("%s must be one line, without control characters", source)
	}
	return secret, nil
}
