package translate

import (
	"cmp"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"lintel/cache/fb"
	"lintel/cache/tenant"
)

const (
	defaultPriority      = 1
	defaultWeight        = 50
	defaultProbePath     = "/"
	defaultProbeInterval = tenant.Duration(5 * time.Second)
	defaultProbeTimeout  = tenant.Duration(5 * time.Second) // or the interval, if that is shorter
)

// originGroup leaves to the schema the defaults that it has.
func (w writer) originGroup(b *flatbuffers.Builder, called string, g tenant.OriginGroup, whole bool) flatbuffers.UOffsetT {
	name := b.CreateString(called)
	var origins, check flatbuffers.UOffsetT
	if g.Origins != nil {
		origins = vector(b, g.Origins, w.origin)
	}
	if g.Probe != nil && whole {
		check = probe(b, withProbeDefaults(*g.Probe))
	} else if g.Probe != nil {
		check = probe(b, *g.Probe)
	}

	fb.OriginGroupStart(b)
	written(b, groupLatencyBand, g.LatencyBand)
	written(b, groupTimeout, g.Timeout)
	fb.OriginGroupAddName(b, name)
	fb.OriginGroupAddOrigins(b, origins)
	fb.OriginGroupAddProbe(b, check)
	if g.Affinity != nil {
		b.PrependBool(*g.Affinity)
		b.Slot(groupAffinity)
	}
	return fb.OriginGroupEnd(b)
}

func withProbeDefaults(p tenant.Probe) tenant.Probe {
	interval := valueOr(p.Interval, defaultProbeInterval)
	timeout := valueOr(p.Timeout, min(interval, defaultProbeTimeout))
	return tenant.Probe{Path: cmp.Or(p.Path, defaultProbePath), Interval: &interval, Timeout: &timeout}
}

func probe(b *flatbuffers.Builder, p tenant.Probe) flatbuffers.UOffsetT {
	path := optionalString(b, p.Path)

	fb.ProbeStart(b)
	fb.ProbeAddInterval(b, int64(valueOr(p.Interval, 0)))
	fb.ProbeAddTimeout(b, int64(valueOr(p.Timeout, 0)))
	fb.ProbeAddPath(b, path)
	return fb.ProbeEnd(b)
}

func (w writer) origin(b *flatbuffers.Builder, o tenant.Origin) flatbuffers.UOffsetT {
	tls := valueOr(o.TLS, tenant.OriginTLS{})
	host := b.CreateString(o.URL.Host)
	hostHeader := optionalString(b, o.HostHeader)
	region := optionalString(b, o.Region)
	serverName := optionalString(b, tls.ServerName)
	ca := optionalString(b, tls.CA)
	client := w.keyPair(b, tls.Certificate, tls.Key)

	fb.OriginStart(b)
	fb.OriginAddHost(b, host)
	fb.OriginAddHostHeader(b, hostHeader)
	fb.OriginAddRegion(b, region)
	fb.OriginAddServerName(b, serverName)
	fb.OriginAddCa(b, ca)
	fb.OriginAddClient(b, client)
	fb.OriginAddFence(b, w.fence)
	fb.OriginAddPriority(b, uint32(valueOr(o.Priority, defaultPriority)))
	fb.OriginAddWeight(b, uint32(valueOr(o.Weight, defaultWeight)))
	fb.OriginAddPort(b, o.URL.Port)
	fb.OriginAddTls(b, o.URL.TLS)
	fb.OriginAddEnabled(b, valueOr(o.Enabled, true))
	fb.OriginAddProtocol(b, protocol(o))
	return fb.OriginEnd(b)
}

func protocol(o tenant.Origin) fb.Protocol {
	switch {
	case o.URL.H2C || o.Protocol == "http2":
		return fb.ProtocolHTTP2
	case o.Protocol == "http1":
		return fb.ProtocolHTTP1
	}
	return fb.ProtocolAuto
}

func valueOr[T any](written *T, fallback T) T {
	if written == nil {
		return fallback
	}
	return *written
}
