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
	t.ShardSize()
	t.Acme()
	readLimits(t.Limits(nil))
	readLimits(t.ClientLimits(nil))
	switch {
	case len(t.Digest()) != 2*sha256.Size:
		return errors.New("it has no digest")
	case t.HostsLength() == 0:
		return errors.New("it has no hosts")
	case t.OriginGroupsLength() == 0 && t.RuleSetsLength() == 0:
		return errors.New("it has no origin groups")
	}
	for i := range t.HostsLength() {
		if len(t.Hosts(i)) == 0 {
			return fmt.Errorf("host %d is empty", i)
		}
	}

	for i := range t.PlacementLength() {
		if len(t.Placement(i)) == 0 {
			return fmt.Errorf("region %d is empty", i)
		}
	}
	if t.Signpost(nil) != nil {
		return errors.New("it is a signpost")
	}

	if err := verifyKeyPair(t.Tls(nil)); err != nil {
		return err
	}
	if err := verifyClientAuth(t.ClientAuth(nil)); err != nil {
		return err
	}
	if err := verifyManifest(t.Dataset(nil)); err != nil {
		return err
	}
	if err := verifyFault(t.Fault(nil)); err != nil {
		return err
	}

	// Tables that all point at one long list would make the work quadratic.
	room := size / flatbuffers.SizeUOffsetT
	if err := verifyWAF(t.Waf(nil), room); err != nil {
		return err
	}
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
	var route fb.Route
	for i := range t.RoutesLength() {
		t.Routes(&route, i)
		if room -= route.HostsLength() + route.PathsLength(); room < 0 {
			return errors.New("it lists more hosts and paths than it has room for")
		}
		if err := verifyRoute(&route, t.OriginGroupsLength()); err != nil {
			return fmt.Errorf("route %d: %w", i, err)
		}
	}
	if err := verifyRuleSets(t, room); err != nil {
		return err
	}
	return verifyEdgeActions(t)
}

func verifyGroup(group *fb.OriginGroup) error {
	group.LatencyBand()
	group.Affinity()
	if len(group.Name()) == 0 || group.OriginsLength() == 0 || group.Timeout() <= 0 {
		return errors.New("it lacks a name, origins or a timeout")
	}
	if probe := group.Probe(nil); probe != nil && (len(probe.Path()) == 0 || probe.Interval() <= 0 || probe.Timeout() <= 0) {
		return errors.New("its probe lacks a path, an interval or a timeout")
	}
	var origin fb.Origin
	for i := range group.OriginsLength() {
		group.Origins(&origin, i)
		if err := verifyOrigin(&origin); err != nil {
			return fmt.Errorf("origin %d: %w", i, err)
		}
	}
	return nil
}

func verifyOrigin(origin *fb.Origin) error {
	origin.Tls()
	origin.Priority()
	origin.Enabled()
	origin.HostHeader()
	origin.ServerName()
	origin.Ca()
	origin.Fence()
	origin.Region()
	if len(origin.Host()) == 0 || origin.Port() == 0 || origin.Weight() == 0 || origin.Protocol() > fb.ProtocolHTTP2 {
		return errors.New("it lacks a host, a port, a weight or a known protocol")
	}
	return verifyKeyPair(origin.Client(nil))
}

func verifyKeyPair(pair *fb.KeyPair) error {
	if pair != nil && (len(pair.Certificate()) == 0 || len(pair.Key()) == 0) {
		return errors.New("a key pair lacks its certificate or its key")
	}
	return nil
}

func readLimits(l *fb.Limits) {
	if l != nil {
		l.RequestsPerSecond()
		l.Burst()
		l.Connections()
		l.RequestsInFlight()
	}
}

func verifyFault(f *fb.Fault) error {
	if f != nil && (f.Kind() > fb.FaultKindMemory || f.When() > fb.FaultPointRelease || f.After() < 0) {
		return errors.New("its fault is of no known kind, point or delay")
	}
	return nil
}

func verifyRoute(route *fb.Route, groups int) error {
	route.OriginPath()
	route.CaseSensitive()
	route.Compress()
	if err := verifySigning(route.Signing(nil)); err != nil {
		return err
	}
	http, https, redirects := route.Http(), route.Https(), route.HttpsRedirect()
	if len(route.Name()) == 0 || route.PathsLength() == 0 || !http && !https {
		return errors.New("it lacks a name, paths or a protocol")
	}
	mayAnswer := redirects && !https || route.RuleSetsLength() > 0
	if group := route.OriginGroup(); uint64(group) >= uint64(groups) && (group != fb.NoGroup || !mayAnswer) {
		return errors.New("it has no origin group")
	}
	if err := verifyRouteCache(route.Cache(nil)); err != nil {
		return err
	}
	for i := range route.HostsLength() {
		if len(route.Hosts(i)) == 0 {
			return fmt.Errorf("host %d is empty", i)
		}
	}
	for i := range route.PathsLength() {
		if len(route.Paths(i)) == 0 {
			return fmt.Errorf("path %d is empty", i)
		}
	}
	return nil
}
