package http1

import (
	"bytes"
	"testing"
)

func TestTheQuickCheckOfValuesAgreesWithTheTable(t *testing.T) {
	for _, filler := range []byte{' ', 'a', '~', 0x80, 0xff} {
		for c := range 256 {
			for at := range 17 {
				value := bytes.Repeat([]byte{filler}, 17)
				if value[at] = byte(c); isValue(value) != allIn(inValue, value) {
					t.Fatalf("they differ on %q", value)
				}
			}
		}
	}
}
