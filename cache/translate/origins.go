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
	defaultTimeout       = tenant.Duration(60 * time.Second)
	defaultProbePath     = "/"
	defaultProbeInterval = tenant.Duration(5 * time.Second)
	defaultProbeTimeout  = tenant.Duration(5 * time.Second) // or the interval, if that is shorter
)

func originGroup(b *flatbuffers.Builder, groupName string, g tenant.OriginGroup) flatbuffers.UOffsetT {
	name := b.CreateString(groupName)
	origins := vector(b, g.Origins, origin)
	check := probe(b, g.Probe)

	fb.OriginGroupStart(b)
	fb.OriginGroupAddLatencyBand(b, int64(valueOr(g.LatencyBand, fb.NoLatencyBand)))
	fb.OriginGroupAddTimeout(b, int64(valueOr(g.Timeout, defaultTimeout)))
	fb.OriginGroupAddName(b, name)
	fb.OriginGroupAddOrigins(b, origins)
	fb.OriginGroupAddProbe(b, check)
	fb.OriginGroupAddAffinity(b, g.Affinity)
	return fb.OriginGroupEnd(b)
}

func probe(b *flatbuffers.Builder, p *tenant.Probe) flatbuffers.UOffsetT {
	if p == nil {
		return absent
	}
	path := b.CreateString(cmp.Or(p.Path, defaultProbePath))
	interval := valueOr(p.Interval, defaultProbeInterval)

	fb.ProbeStart(b)
	fb.ProbeAddInterval(b, int64(interval))
	fb.ProbeAddTimeout(b, int64(valueOr(p.Timeout, min(interval, defaultProbeTimeout))))
	fb.ProbeAddPath(b, path)
	return fb.ProbeEnd(b)
}

func origin(b *flatbuffers.Builder, o tenant.Origin) flatbuffers.UOffsetT {
	tls := valueOr(o.TLS, tenant.OriginTLS{})
	host := b.CreateString(o.URL.Host)
	hostHeader := optionalString(b, o.HostHeader)
	serverName := optionalString(b, tls.ServerName)
	ca := optionalString(b, tls.CA)
	client := keyPair(b, tls.Certificate, tls.Key)

	fb.OriginStart(b)
	fb.OriginAddHost(b, host)
	fb.OriginAddHostHeader(b, hostHeader)
	fb.OriginAddServerName(b, serverName)
	fb.OriginAddCa(b, ca)
	fb.OriginAddClient(b, client)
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
