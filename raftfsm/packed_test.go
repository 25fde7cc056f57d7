package raftfsm

import (
	"reflect"
	"testing"
	"time"
)

func TestEveryFieldOfAPackedRecordComesBack(t *testing.T) {
	for want, got := range map[packable]packable{
		&Tenant{"", 1, 2, 300, 4, "r", Run{1 << 40, "q"}}: &Tenant{},
		&Revision{0, Content{true, "d", []string{"a", "b"}, map[string]string{"k": ""}, []string{"profiles/p"}, []string{"public"}, "true", true, Block{"t", 5, 6}, "f", []string{"eu"}, "0 default=1"}, time.Unix(1e9, 7).UTC(), "me", "r", Good, 9}:                                 &Revision{},
		&Proposal{"t", Content{Digest: "d", Uses: []string{"profiles/p"}, Fence: []string{"public"}, ACME: "false", Caches: true, File: "f", Regions: []string{"eu"}, Outline: "0"}, []byte("doc"), []byte("view"), Precondition{true, true, []uint64{1, 300}, []uint64{2}, 3, 4}, 5}: &Proposal{},
	} {
		var out packer
		want.fields(&out)
		in := packer{data: out.data, reading: true}
		if got.fields(&in); in.err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, in.err, want)
		}
		cut := packer{data: out.data[:len(out.data)-1], reading: true}
		if got.fields(&cut); cut.err == nil {
			t.Errorf("%T was read without its last byte", want)
		}
	}
}
