package fault_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"lintel/cache/fault"
	"lintel/cache/fb"
	"lintel/cache/tenant"
	"lintel/cache/translate"
)

// The kinds that do not end a process are tested where something does: in package watchdog.

// Variables that make the test binary a victim: its fault field, and the point that it reaches.
const (
	fieldVariable = "LINTEL_TEST_FAULT"
	pointVariable = "LINTEL_TEST_POINT"
)

func arm(injector fault.Injector, field string) *fault.Fault {
	doc, err := tenant.ParseAs("drill", []byte("{hosts: [a], origins: [http://a], fault: "+field+"}"))
	if err != nil {
		panic(err)
	}
	flat := translate.Tenant(doc, 1)
	defer clear(flat)
	return injector.Arm(fb.GetRootAsTenant(flat, 0))
}

func TestMain(m *testing.M) {
	field := os.Getenv(fieldVariable)
	if field == "" {
		os.Exit(m.Run())
	}
	defer func() { fmt.Println("recovered", recover()) }()
	f, last := arm(fault.Injector{Allowed: true}, field), fb.EnumValuesFaultPoint[os.Getenv(pointVariable)]
	for point := range fb.EnumNamesFaultPoint {
		if point != last {
			f.At(point)
		}
	}
	fmt.Println("reached")
	f.At(last)
	fmt.Println("returned")
	select {}
}

func expectCrash(t *testing.T, field, point, output string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), fieldVariable+"="+field, pointVariable+"="+point)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	got, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 2 || string(got) != output || !strings.Contains(stderr.String(), "panic: injected fault: Crash at "+point) {
		t.Errorf("%s: ended with %v after %q and %q", field, err, got, &stderr)
	}
}

func TestACrashComesAtItsPointAndPastAnyRecover(t *testing.T) {
	for point := range fb.EnumValuesFaultPoint {
		expectCrash(t, "{kind: crash, when: "+point+"}", point, "reached\n")
	}
}

func TestADelayedFaultLetsItsCallerGoOn(t *testing.T) {
	expectCrash(t, "{kind: crash, when: load, after: 1s}", "Load", "reached\nreturned\n")
}

func TestNothingIsArmedUnlessAllowedAndAskedFor(t *testing.T) {
	for _, f := range []*fault.Fault{arm(fault.Injector{}, "{kind: crash, when: load}"), arm(fault.Injector{Allowed: true}, "null")} {
		if f != nil {
			t.Fatalf("armed %+v", f)
		}
		f.At(fault.Load)
	}
}
