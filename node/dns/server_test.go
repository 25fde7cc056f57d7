package dns

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	wire "github.com/miekg/dns"

	"lintel/node/nap"
	"lintel/pipeline"
)

const patience = time.Minute

// fixture has a node in each of two regions, and a tenant that is placed in one.
type fixture struct{ zone Zone }

func newFixture(nameservers ...string) *fixture {
	f := &fixture{newZone(&pipeline.DNSPolicy{
		Name: "edge.test", TTL: pipeline.Duration(7 * time.Second), Nameservers: nameservers,
		Networks: map[string][]netip.Prefix{
			"eu": {netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("2001:db8::/48")},
			"us": {netip.MustParsePrefix("198.18.7.0/24")},
		},
		Countries: map[string][]string{"us": {"CA"}},
	})}
	f.zone.Nodes, f.zone.servers = nodesOf("fit @eu, fit dual @us"), []netip.Addr{netip.MustParseAddr("10.0.0.53")}
	return f
}

func (f *fixture) Zone() *Zone { return &f.zone }

func (f *fixture) RegionOf(client netip.Addr) string {
	return f.zone.regionOf(client, func(a netip.Addr) (code [2]byte) {
		if a.As16()[12] == 198 {
			code = [2]byte{'C', 'A'}
		}
		return code
	})
}

func (*fixture) ClientOf(tenant string) (Client, bool, error) {
	if tenant == "unreadable" {
		return Client{}, false, errBehind
	}
	regions, exists := map[string][]string{"shop": nil, "bank.de": {"eu"}}[tenant]
	return Client{Placement: regions}, exists, nil
}

func question(name string, kind uint16, changes ...func(*wire.Msg)) []byte {
	query := new(wire.Msg).SetQuestion(name, kind)
	for _, change := range changes {
		change(query)
	}
	packet, err := query.Pack()
	if err != nil {
		panic(err)
	}
	return packet
}

func extended(m *wire.Msg) { m.SetEdns0(4096, false) }

func askingFor(network string) func(*wire.Msg) {
	return func(m *wire.Msg) {
		p := netip.MustParsePrefix(network)
		subnet := &wire.EDNS0_SUBNET{Code: wire.EDNS0SUBNET, Family: 1, SourceNetmask: uint8(p.Bits()), Address: p.Addr().AsSlice()}
		if p.Addr().Is6() {
			subnet.Family = 2
		}
		m.SetEdns0(4096, false).IsEdns0().Option = []wire.EDNS0{subnet}
	}
}

// summary gives the code, the flags, and each section after a bar.
func summary(t *testing.T, packet []byte) string {
	t.Helper()
	var m wire.Msg
	if err := m.Unpack(packet); err != nil || !m.Response || m.RecursionAvailable {
		t.Fatalf("%v: %v", err, &m)
	}
	text := fmt.Sprint(m.Rcode, map[bool]string{true: " aa"}[m.Authoritative], map[bool]string{true: " tc"}[m.Truncated])
	for _, section := range [][]wire.RR{m.Answer, m.Ns, m.Extra} {
		records := []string{" |"}
		for _, record := range section {
			if options, ok := record.(*wire.OPT); ok {
				records = append(records, fmt.Sprint("opt", options.Option))
			} else {
				records = append(records, fmt.Sprint(record.Header().Name, " ", record.Header().Ttl, " ", wire.Field(record, 1)))
			}
		}
		slices.Sort(records)
		text += strings.Join(records, " ")
	}
	return text
}

func TestReplies(t *testing.T) {
	const apex, absent, refused, formErr = "edge.test.", " aa | | edge.test. 7 ns.edge.test. |", "5 | | |", "1 | | |"
	plain := question(apex, wire.TypeA)
	for name, c := range map[string]struct {
		query []byte
		want  string
	}{
		"A, with its case":   {question("EdGe.TeSt.", wire.TypeA), "0 aa | EdGe.TeSt. 7 10.0.0.1 EdGe.TeSt. 7 10.0.0.2 | |"},
		"AAAA":               {question("SHOP."+apex, wire.TypeAAAA, extended), "0 aa | SHOP.edge.test. 7 fd00::2 | | opt[]"},
		"ANY":                {question(apex, wire.TypeANY), "0 aa | edge.test. 7 10.0.0.1 edge.test. 7 10.0.0.2 | |"},
		"SOA":                {question(apex, wire.TypeSOA), "0 aa | edge.test. 7 ns.edge.test. | |"},
		"NS":                 {question(apex, wire.TypeNS), "0 aa | edge.test. 300 ns.edge.test. | | ns.edge.test. 300 10.0.0.53"},
		"the name server":    {question("ns."+apex, wire.TypeA), "0 aa | ns.edge.test. 300 10.0.0.53 | |"},
		"a placed tenant":    {question("bank.de."+apex, wire.TypeA), "0 aa | bank.de.edge.test. 7 10.0.0.1 | |"},
		"with no IPv6":       {question("bank.de."+apex, wire.TypeAAAA), "0" + absent},
		"another type":       {question(apex, wire.TypeHTTPS), "0" + absent},
		"a tenant's SOA":     {question("shop."+apex, wire.TypeSOA), "0" + absent},
		"no such tenant":     {question("nobody."+apex, wire.TypeA), "3" + absent},
		"no state":           {question("unreadable."+apex, wire.TypeA), "2 | | |"},
		"a network":          {question(apex, wire.TypeA, askingFor("198.18.1.0/24")), "0 aa | edge.test. 7 10.0.0.1 | | opt[198.18.1.0/24/24]"},
		"a narrower one":     {question(apex, wire.TypeA, askingFor("198.18.7.0/24")), "0 aa | edge.test. 7 10.0.0.2 | | opt[198.18.7.0/24/24]"},
		"one of IPv6":        {question(apex, wire.TypeA, askingFor("2001:db8::/56")), "0 aa | edge.test. 7 10.0.0.1 | | opt[[2001:db8::]/56/56]"},
		"a country":          {question(apex, wire.TypeA, askingFor("198.51.100.0/24")), "0 aa | edge.test. 7 10.0.0.2 | | opt[198.51.100.0/24/24]"},
		"the same for all":   {question(apex, wire.TypeSOA, askingFor("198.18.1.0/24")), "0 aa | edge.test. 7 ns.edge.test. | | opt[198.18.1.0/24/0]"},
		"another zone":       {question("example.test.", wire.TypeA), refused},
		"the same ending":    {question("hedge.test.", wire.TypeA), refused},
		"a dot in a label":   {question(`shop\.edge.test.`, wire.TypeA), refused},
		"the root":           {question(".", wire.TypeNS), refused},
		"a transfer":         {question(apex, wire.TypeAXFR), refused},
		"another class":      {question(apex, wire.TypeA, func(m *wire.Msg) { m.Question[0].Qclass = wire.ClassCHAOS }), refused},
		"an update":          {question(apex, wire.TypeSOA, func(m *wire.Msg) { m.Opcode = wire.OpcodeUpdate }), "4 | | |"},
		"a later EDNS":       {question(apex, wire.TypeA, extended, func(m *wire.Msg) { m.IsEdns0().SetVersion(1) }), "16 | | | opt[]"},
		"two OPTs":           {question(apex, wire.TypeA, extended, extended), formErr},
		"two questions":      {question(apex, wire.TypeA, func(m *wire.Msg) { m.Question = append(m.Question, m.Question...) }), formErr},
		"a header alone":     {plain[:headerSize], formErr},
		"no class":           {plain[:len(plain)-2], formErr},
		"a missing record":   {question(apex, wire.TypeA, extended)[:len(plain)], formErr},
		"a loop in the name": {slices.Concat(plain[:headerSize], []byte{0xc0, headerSize, 0, 1, 0, 1}), formErr},
	} {
		s := &Server{source: newFixture()}
		if got := summary(t, s.reply(c.query, netip.MustParseAddr("192.0.2.1"), overUDP)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestALongReplyIsTruncated(t *testing.T) {
	var names []string
	for _, letter := range "abcde" {
		names = append(names, strings.Repeat(strings.Repeat(string(letter), 60)+".", 2)+"test")
	}
	s := &Server{source: newFixture(names...)}
	isCut := func(how manner, changes ...func(*wire.Msg)) bool {
		return strings.Contains(summary(t, s.reply(question("edge.test.", wire.TypeNS, changes...), netip.IPv6Loopback(), how)), " tc ")
	}
	if plain, large, tcp := isCut(overUDP), isCut(overUDP, extended), isCut(overTCP); !plain || large || tcp {
		t.Errorf("truncated: %v in 512 bytes, %v with EDNS, %v by TCP", plain, large, tcp)
	}
}

func FuzzReply(f *testing.F) {
	f.Add(question("edge.test.", wire.TypeNS, extended))
	f.Add(question("shop.edge.test.", wire.TypeA, askingFor("198.18.1.0/24")))
	f.Add(question("edge.test.", wire.TypeAAAA, askingFor("2001:db8::/56")))
	s := &Server{source: newFixture()}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if !isQuery(packet) {
			return
		}
		reply := s.reply(packet, netip.IPv6Loopback(), overUDP)
		if summary(t, reply); len(reply) > maxDatagram || [2]byte(reply) != [2]byte(packet) {
			t.Errorf("replied %x", reply)
		}
	})
}

func TestEachSourceIsLimitedInEachSecond(t *testing.T) {
	l := &limiter{seed: maphash.MakeSeed()}
	tally := func(from string, second uint32, queries int) (full, curt int) {
		for range queries {
			if how, ok := l.admit(netip.MustParseAddr(from), second); how == overUDP {
				full++
			} else if ok {
				curt++
			}
		}
		return full, curt
	}
	for second, network := range [][]string{{"192.0.2.1", "192.0.2.200", "192.0.3.1", "192.0.4.1"}, {"2001:db8::1", "2001:db8:0:ff::1", "2001:db8:0:100::1", "2001:db8:0:200::1"}} {
		if full, curt := tally(network[0], uint32(second), fullReplies+curtReplies+100*slip); full != fullReplies || curt != curtReplies+100 {
			t.Errorf("%s got %d full replies, and %d curt ones", network[0], full, curt)
		}
		neighbour, _ := tally(network[1], uint32(second), 1)
		stranger, _ := tally(network[2], uint32(second), 1)
		another, _ := tally(network[3], uint32(second), 1) // in case the first shares its counter
		if later, _ := tally(network[0], uint32(second+1), 1); neighbour != 0 || stranger+another == 0 || later != 1 {
			t.Errorf("after %s: its neighbour got %d, strangers %d, and it later %d", network[0], neighbour, stranger+another, later)
		}
		clear(l.slots[:])
	}
}

func TestSocketsServeThroughNoiseAndIdlers(t *testing.T) {
	udp, noUDP := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	tcp, noTCP := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err := errors.Join(noUDP, noTCP); err != nil {
		t.Fatal(err)
	}
	s := NewServer(newFixture(), udp, tcp)
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context()) })
	t.Cleanup(running.Wait)
	dial := func(to net.Addr) *wire.Conn {
		conn, err := wire.Dial(to.Network(), to.String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience))
		return conn
	}
	// ask returns the summary of the first reply.
	ask := func(conn *wire.Conn, packets ...[]byte) string {
		for _, packet := range packets {
			_, _ = conn.Write(packet) // then there is nothing to read
		}
		reply, err := conn.ReadMsgHeader(nil)
		if err != nil {
			t.Fatal(err)
		}
		return summary(t, reply)
	}
	query, want := question("edge.test.", wire.TypeAAAA), "0 aa | edge.test. 7 fd00::2 | |"

	datagrams := dial(udp.LocalAddr())
	if got := ask(datagrams, []byte("short"), question("other.test.", wire.TypeA, func(m *wire.Msg) { m.Response = true }), query); got != want {
		t.Errorf("by UDP: %s", got)
	}
	s.limiter.mu.Lock()
	for i := range s.limiter.slots {
		s.limiter.slots[i].second, s.limiter.slots[i].queries = 1<<31, fullReplies
	}
	s.limiter.mu.Unlock()
	if got := ask(datagrams, query); got != "0 tc | | |" || s.Counts().Truncated != 1 {
		t.Errorf("over the rate: %s, %+v", got, s.Counts())
	}

	idlest := dial(tcp.Addr())
	for range maxConnections - 1 {
		dial(tcp.Addr())
	}
	stream := dial(tcp.Addr())
	if first, second := ask(stream, query, query), ask(stream); first != want || second != want {
		t.Errorf("by TCP: %s, then %s", first, second)
	}
	_ = idlest.SetDeadline(time.Now().Add(exchangeTimeout / 2))
	if err := binary.Read(idlest.Conn, binary.BigEndian, new(uint16)); !errors.Is(err, io.EOF) {
		t.Errorf("the idlest connection: %v", err)
	}
}

func TestANodeThatStopsAnsweringFallsSilent(t *testing.T) {
	var p pulses
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(patience, cancel)
	var running sync.WaitGroup
	running.Go(func() {
		p.run(ctx, func() []string { return []string{"well", "hung"} }, func(ctx context.Context, id string) error {
			if id == "well" {
				return nil
			}
			<-ctx.Done()
			return ctx.Err()
		})
	})
	for going := true; going && !p.silent("hung"); {
		going = nap.For(ctx, settlePoll)
	}
	if ctx.Err() != nil || p.silent("well") {
		t.Errorf("silent: the hung one %v, the well one %v", ctx.Err() == nil, p.silent("well"))
	}
	cancel()
	running.Wait()
}
