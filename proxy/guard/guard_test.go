package guard

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Nothing here dials.

func TestWhichAddressesArePublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
			2606:4700::1 2001:200::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1`,
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.100.100.200 127.0.0.1 127.255.255.254 168.63.129.16 169.254.169.254 172.16.0.0
			172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 fe80::1 fe80::1%eth0 fec0::1 fc00::1 fd00:ec2::254 ff02::1 100::1 2001:db8::1 2001:db8::1%eth0 2001::1
			::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 ::ffff:0:7f00:1
			64:ff9b::7f00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::808:808 2002:7f00:1::1 2002:a00:1::808:808`,
	} {
		for text := range strings.FieldsSeq(list) {
			if IsPublic(netip.MustParseAddr(text)) != want {
				t.Errorf("%s: want public = %v", text, want)
			}
		}
	}
}

func TestPatterns(t *testing.T) {
	for want, list := range map[bool]string{
		true: "public|public:443|10.0.0.0/8|10.0.0.0/8:80|10.0.0.1|10.0.0.1:80|::1|[::1]|[::1]:80|fd00::/8|[fd00::/8]:80|App.Example.com.|*.example.com:443|db_1",
		false: "|*|*.|a.*.com|*example.com|a b|a..b|http://a.com|a.com/x|a.com:0|a.com:65536|a.com:|:80|10.0.0.0/33|127.1|10.0.0.256|fe80::1%eth0|" +
			"::ffff:10.0.0.0/104|bücher.example",
	} {
		for text := range strings.SplitSeq(list, "|") {
			if err := CheckPattern(text); (err == nil) != want {
				t.Errorf("%q: %v", text, err)
			}
		}
	}
}

func TestWhatAFenceAllows(t *testing.T) {
	for _, c := range []struct {
		fence, name, to string
		want            bool
	}{
		{"", "a.test", "127.0.0.1:80", true},
		{"public", "a.test", "8.8.8.8:80", true},
		{"public", "a.test", "127.0.0.1:80", false},
		{"public:443", "a.test", "8.8.8.8:80", false},
		{"a.test", "a.test", "8.8.8.8:80", true},
		{"a.test", "b.a.test", "8.8.8.8:80", false},
		{"a.test", "8.8.8.8", "8.8.8.8:80", false},
		{"a.test", "a.test", "10.0.0.1:80", false},
		{"a.test 10.0.0.0/24", "a.test", "10.0.0.1:80", true},
		{"*.a.test", "c.b.a.test", "8.8.8.8:80", true},
		{"*.a.test", "a.test", "8.8.8.8:80", false},
		{"*.a.test", "ba.test", "8.8.8.8:80", false},
		{"10.0.0.0/24", "a.test", "8.8.8.8:80", false},
		{"10.0.0.1:80", "a.test", "[::ffff:10.0.0.1]:80", true},
		{"10.0.0.1:80", "a.test", "10.0.0.1:81", false},
		{"::/0", "a.test", "[::ffff:127.0.0.1]:80", false},
		{"un/readable", "a.test", "8.8.8.8:80", false},
	} {
		if NewFence(strings.Fields(c.fence)).Allows(c.name, netip.MustParseAddrPort(c.to)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestWhatIsKnownWithoutDNS(t *testing.T) {
	for _, c := range []struct {
		fence, host string
		want        bool
	}{
		{"public", "a.test", true}, {"public", "169.254.169.254", false}, {"public", "localhost", false}, {"public", "a.localhost", false},
		{"127.0.0.0/8", "localhost", true}, {"10.0.0.0/8", "a.test", true}, {"b.test", "a.test", false}, {"a.test:443", "a.test", false},
	} {
		if NewFence([]string{c.fence}).MayAllow(c.host, 80) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestWhereADialLeads(t *testing.T) {
	isLocal := func(a netip.Addr) bool { return a.IsLoopback() || a.IsUnspecified() || a.String() == "10.0.0.1" }
	for _, c := range []struct {
		dialled, listening string
		want               bool
	}{
		{"10.0.0.1", "::", true}, {"127.0.0.9", "0.0.0.0", true}, {"0.0.0.0", "127.0.0.1", true}, {"10.0.0.2", "10.0.0.2", true},
		{"10.0.0.2", "::", false}, {"127.0.0.2", "127.0.0.1", false}, {"0.0.0.0", "10.0.0.2", false},
	} {
		if leadsTo(netip.MustParseAddr(c.dialled), netip.MustParseAddr(c.listening), isLocal) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestReservedFollowsItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reserved")
	r := NewReserved(path)
	expect := func(text string, want bool) {
		t.Helper()
		if r.Has(netip.MustParseAddrPort(text)) != want {
			t.Errorf("%s: want reserved = %v", text, want)
		}
	}
	write := func(text string) {
		if err := os.WriteFile(path, FormatReserved([]netip.AddrPort{netip.MustParseAddrPort(text)}), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("127.0.0.1:7400")
	expect("[::ffff:127.0.0.1]:7400", true)
	expect("127.0.0.1:7402", false)
	write("10.0.0.2:7401")
	expect("127.0.0.1:7400", false)
	expect("[64:ff9b::a00:2]:7401", true)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	expect("10.0.0.2:7401", true)
}
