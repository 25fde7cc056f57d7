package node

import (
	"fmt"
	"net/netip"
	"testing"

	"lintel/raftfsm"
)

func TestWhereAMemberIsControlled(t *testing.T) {
	isLocal := func(a netip.Addr) bool { return a.IsLoopback() || a.String() == "10.0.0.1" }
	for _, c := range []struct{ cluster, admin, want string }{
		{"127.0.0.1:7411", "127.0.0.1:7410", "[127.0.0.1:7411 127.0.0.1:7410]"},
		{"10.0.0.1:7411", ":7410", "[10.0.0.1:7411 [::]:7411 [::]:7410]"},
		{"10.0.0.2:7401", "0.0.0.0:7400", "[10.0.0.2:7401 10.0.0.2:7400]"},
		{"10.0.0.2:7401", "10.1.0.2:7400", "[10.0.0.2:7401 10.1.0.2:7400]"},
		{"10.0.0.2:7401", "127.0.0.1:7400", "[10.0.0.2:7401]"},
	} {
		if got := fmt.Sprint(controlAddresses(raftfsm.Node{Cluster: c.cluster, Admin: c.admin}, isLocal)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
