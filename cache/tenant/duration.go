package tenant

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time, whose text is such as "500ms" or "1m30s".
type Duration time.Duration

// UnmarshalText reads numbers with units. Spaces and the case of the units do not matter.
func (d *Duration) UnmarshalText(text []byte) error {
	written := strings.TrimSpace(string(text))
	parsed, err := time.ParseDuration(strings.ToLower(durationWithoutSpaces(written)))
	switch {
	case err == nil:
		*d = Duration(parsed)
		return nil
	case isDigits(strings.Replace(written, ".", "", 1)):
		return fmt.Errorf("%s has no unit; write %s for seconds or %s for milliseconds", quote(written), quote(written+"s"), quote(written+"ms"))
	}
	return fmt.Errorf(`%s is not a duration; write a number and one of the units ms, s, m and h, as in "500ms" or "1m30s"`, quote(written))
}

// durationWithoutSpaces keeps a space that is between digits, so that "1 5s" is not read as "15s".
func durationWithoutSpaces(written string) string {
	var joined strings.Builder
	afterDigit := false
	for word := range strings.FieldsSeq(written) {
		if afterDigit && isDigits(word[:1]) {
			return written
		}
		joined.WriteString(word)
		afterDigit = isDigits(word[len(word)-1:])
	}
	return joined.String()
}

// String is as time.Duration's, but says "60s" and "2h" for "1m0s" and "2h0m0s".
func (d Duration) String() string {
	switch length := time.Duration(d); {
	case length >= time.Hour && length%time.Hour == 0:
		return strconv.FormatInt(int64(length/time.Hour), 10) + "h"
	case length > time.Minute && length%time.Minute == 0:
		return strconv.FormatInt(int64(length/time.Minute), 10) + "m"
	case length%time.Second == 0:
		return strconv.FormatInt(int64(length/time.Second), 10) + "s"
	default:
		return length.String()
	}
}

// MarshalText gives the canonical spelling.
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(d.String()), nil
}

// checkRange checks a field that may be left out.
func checkRange[T int | Duration | Size](r *report, at *place, field string, value *T, least, most T) {
	if value != nil && (*value < least || *value > most) {
		r.fault(at.field(field), "is %v; it must be from %v to %v", *value, least, most)
	}
}
