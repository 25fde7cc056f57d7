package cli

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// parseSize reads a whole number and a binary unit, and returns bytes.
func parseSize(text string) (int64, error) {
	for unit, bytes := range map[string]int64{"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30} {
		digits, ok := strings.CutSuffix(text, unit)
		if n, err := strconv.ParseInt(digits, 10, 64); ok && err == nil && n > 0 && n <= math.MaxInt64/bytes {
			return n * bytes, nil
		}
	}
	return 0, fmt.Errorf("%q is not a size: give a whole number above 0 and KiB, MiB or GiB, such as 256MiB", text)
}

// parseSizeOrZero is for what a size of 0 turns off.
func parseSizeOrZero(text string) (int64, error) {
	if slices.Contains([]string{"0", "0KiB", "0MiB", "0GiB"}, text) {
		return 0, nil
	}
	bytes, err := parseSize(text)
	if err != nil {
		return 0, fmt.Errorf("%w, or 0 for none", err)
	}
	return bytes, nil
}
