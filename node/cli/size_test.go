package cli

import "testing"

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"64KiB": 64 << 10, "256MiB": 256 << 20, "2GiB": 2 << 30,
		"": 0, "256": 0, "MiB": 0, "0MiB": 0, "-1MiB": 0, "1.5GiB": 0, "256MB": 0, "9999999999999GiB": 0,
	} {
		if got, err := parseSize(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}
}

func TestParseSizeOrZero(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int64{"0": 0, "0MiB": 0, "2GiB": 2 << 30, "": refused, "1": refused, "-1MiB": refused} {
		if got, err := parseSizeOrZero(text); (err != nil) != (want == refused) || got != max(want, 0) {
			t.Errorf("%q: got %d and %v, want %d", text, got, err, want)
		}
	}
}
