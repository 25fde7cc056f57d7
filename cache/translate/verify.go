package translate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
)

// Verify reads every field of a translated tenant, and checks that it has what serving takes.
// Once it has passed, no accessor panics on flat. It never panics itself.
func Verify(flat []byte) (err error) {
	// Go's FlatBuffers has no verifier: an offset that leaves the buffer shows as a panic.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the translated tenant is malformed: %v", cause)
		}
	}()
	flat = slices.Clip(flat) // or an offset could reach the bytes that follow it
	if !fb.TenantBufferHasIdentifier(flat) {
		return errors.New("the buffer is not a translated tenant")
	}
	if err := verifyTenant(fb.GetRootAsTenant(flat, 0), len(flat)); err != nil {
		return fmt.Errorf("the translated tenant is malformed: %w", err)
	}
	return nil
}

func verifyTenant(t *fb.Tenant, size int) error {
	// A tenant may be translated before it has a name or a revision, so these need only be readable.
	t.Name()
	t.Revision()
	switch {
	case len(t.Digest()) != 2*sha256.Size:
		return errors.New("it has no digest")
	case t.HostsLength() == 0:
		return errors.New("it has no hosts")
	case t.OriginGroupsLength() == 0:
		return errors.New("it has no origin groups")
	}
	for i := range t.HostsLength() {
		if len(t.Hosts(i)) == 0 {
			return fmt.Errorf("host %d is empty", i)
		}
	}

	// Groups that all point at one long list would make the work quadratic.
	room := size / flatbuffers.SizeUOffsetT
	var group fb.OriginGroup
	for i := range t.OriginGroupsLength() {
		t.OriginGroups(&group, i)
		if room -= group.OriginsLength(); room < 0 {
			return errors.New("it lists more origins than it has room for")
		}
		if err := verifyGroup(&group); err != nil {
			return fmt.Errorf("origin group %d: %w", i, err)
		}
	}
	return nil
}

func verifyGroup(group *fb.OriginGroup) error {
	if len(group.Name()) == 0 || group.OriginsLength() == 0 {
		return errors.New("it lacks a name or origins")
	}
	var origin fb.Origin
	for i := range group.OriginsLength() {
		group.Origins(&origin, i)
		origin.Tls()
		if len(origin.Host()) == 0 || origin.Port() == 0 {
			return fmt.Errorf("origin %d lacks a host or a port", i)
		}
	}
	return nil
}
