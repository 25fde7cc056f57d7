package tenant

import (
	"fmt"
	"strconv"
	"strings"
)

// Size is a number of bytes, whose text is such as "128KiB" or "16MiB".
type Size int

// UnmarshalText reads a whole number and a binary unit. Spaces and the case of the unit do not matter.
func (s *Size) UnmarshalText(text []byte) error {
	written := strings.ToLower(strings.TrimSpace(string(text)))
	for unit, bytes := range map[string]Size{"b": 1, "kib": 1 << 10, "mib": 1 << 20} {
		digits, ok := strings.CutSuffix(written, unit)
		if n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 31); ok && err == nil {
			*s = Size(n) * bytes
			return nil
		}
	}
	return fmt.Errorf(`%s is not a size; write a whole number and one of the units B, KiB and MiB, as in "128KiB"`, quote(string(text)))
}

// String uses the largest unit that leaves a whole number.
func (s Size) String() string {
	switch {
	case s > 0 && s%(1<<20) == 0:
		return strconv.Itoa(int(s>>20)) + "MiB"
	case s > 0 && s%(1<<10) == 0:
		return strconv.Itoa(int(s>>10)) + "KiB"
	}
	return strconv.Itoa(int(s)) + "B"
}

// MarshalText gives the canonical spelling.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
