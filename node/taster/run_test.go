package taster

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"reflect"
	"testing"

	"lintel/cache/fault"
	"lintel/cache/fb"
)

func TestAVerdictDescribesTheDocument(t *testing.T) {
	const canonical = `{"hosts":["shop.example"],"origins":["http://app"],"labels":{"team":"web"}}`
	want := Verdict{
		Name:     "shop",
		Digest:   fmt.Sprintf("%x", sha256.Sum256([]byte(canonical))),
		Hosts:    []string{"shop.example"},
		Labels:   map[string]string{"team": "web"},
		Outline:  "0 default=1",
		Document: []byte(canonical),
		View:     []byte(canonical),
	}
	imported := Sample{Document: []byte("name: shop\nhosts: [Shop.Example]\norigins: [http://app/]\nlabels: {team: web}\n")}
	if got := taste(imported, fault.Injector{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}

	got := taste(Sample{Name: "shop", Revision: 3, Document: want.Document}, fault.Injector{})
	root := fb.GetRootAsTenant(got.Flat, 0)
	if string(root.Name()) != "shop" || root.Revision() != 3 || string(root.Digest()) != want.Digest {
		t.Errorf("translated as %s, revision %d, digest %s", root.Name(), root.Revision(), root.Digest())
	}
	if got.Flat, want.Outline = nil, ""; !reflect.DeepEqual(got, want) {
		t.Errorf("the second time, got %+v", got)
	}
}

func TestRunEndsAtTheEndOfItsInput(t *testing.T) {
	var in, out bytes.Buffer
	if err := gob.NewEncoder(&in).Encode(Pack(good(1))); err != nil {
		t.Fatal(err)
	}
	if err := Run(&in, &out, fault.Injector{}); err != nil || !bytes.Contains(out.Bytes(), []byte("good-0.example")) {
		t.Errorf("got %v, and %q", err, out.Bytes())
	}
}

func TestAStuckTasterEndsWithoutItsMaster(t *testing.T) {
	scratch := t.TempDir()
	cmd := tasterCommand(scratch)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	if err := gob.NewEncoder(stdin).Encode(Pack(named("block"))); err != nil {
		t.Fatal(err)
	}
	awaitMark(t, scratch, "block")
	stdin.Close()
	stdout.Close()
	if err := cmd.Wait(); err == nil {
		t.Error("it exited as if all were well")
	}
}
