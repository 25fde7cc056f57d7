package ipc

import (
	"bytes"
	"encoding/gob"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type parcel struct {
	Text  string
	Inner *parcel
	Sizes map[string]int
}

// A fresh gob encoder and decoder are the reference, whatever the codec has been through before.
func TestAUsedCodecAgreesWithAFreshOne(t *testing.T) {
	var c codec
	rapid.Check(t, func(t *rapid.T) {
		sent := parcel{Text: strings.Repeat("x", rapid.IntRange(0, 70_000).Draw(t, "length"))}
		if rapid.Bool().Draw(t, "nested") {
			sent.Inner = &parcel{Sizes: map[string]int{"one": rapid.Int().Draw(t, "size")}}
		}
		var fresh bytes.Buffer
		if err := gob.NewEncoder(&fresh).Encode(sent); err != nil {
			t.Fatal(err)
		}
		body, err := marshal(&c, sent)
		if err != nil || !bytes.Equal(body, fresh.Bytes()) {
			t.Fatalf("it wrote %d bytes and gob %d: %v", len(body), fresh.Len(), err)
		}
		switch rapid.SampledFrom([]string{"nothing", "cut", "junk", "older"}).Draw(t, "before") {
		case "cut":
			if _, err := unmarshal[parcel](&c, body[:rapid.IntRange(0, len(body)-1).Draw(t, "kept")]); err == nil {
				t.Fatal("a part of the body was enough")
			}
		case "junk":
			_, _ = unmarshal[parcel](&c, rapid.SliceOf(rapid.Byte()).Draw(t, "junk")) // it must not panic
		case "older":
			older, _ := marshal(&c, struct{ Text string }{"old"})
			if got, err := unmarshal[parcel](&c, older); err != nil || got.Text != "old" {
				t.Fatalf("a message with fewer fields gave %q, %v", got.Text, err)
			}
		}
		if got, err := unmarshal[parcel](&c, body); err != nil || !reflect.DeepEqual(got, sent) {
			t.Fatalf("it read another message: %v", err)
		}
	})
}
