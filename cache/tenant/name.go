package tenant

import (
	"fmt"
	"strings"
	"unicode"
)

// CheckName says why name cannot be a tenant's, if it cannot.
func CheckName(name string) error {
	return CheckNameIn("", name)
}

// CheckNameIn is CheckName for a name in a folder of shared things, or in none.
func CheckNameIn(folder, name string) error {
	if folder == Issued {
		return CheckIssuable(name)
	}
	foreign := func(r rune) bool { return !isLowerOrDigit(r) && !strings.ContainsRune("-_.", r) }
	if name == "" || len(name) > maxNameLength || !isLowerOrDigit(rune(name[0])) || strings.ContainsFunc(name, foreign) {
		return fmt.Errorf(`%s is not a %s name: use 1 to %d of a-z, 0-9, "-", "_" and ".", starting with a letter or a digit`,
			quote(name), nounOf(folder), maxNameLength)
	}
	return nil
}

// checkPartName says why name cannot be a route's or an origin group's, if it cannot.
func checkPartName(name string) error {
	if CheckName(strings.ToLower(name)) != nil || strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return fmt.Errorf(`%s is not a name: use 1 to %d of A-Z, a-z, 0-9, "-", "_" and ".", starting with a letter or a digit`,
			quote(name), maxNameLength)
	}
	return nil
}

func isLowerOrDigit(r rune) bool {
	return 'a' <= r && r <= 'z' || '0' <= r && r <= '9'
}
