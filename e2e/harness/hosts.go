package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	// Bridge is the test's own address among Hosts.
	Bridge     = hostPrefix + "254"
	hostPrefix = "10.77.0."
	// namesDir is where `ip netns` keeps namespaces alive.
	namesDir  = "/run/netns"
	namesSize = 1 << 20
)

// Hosts is a network in which each node has a namespace, with a veth to a bridge in the test's
// own. There is no route to anywhere else. nftables drops the packets of a cut link as they arrive.
type Hosts struct {
	t         testing.TB
	addresses map[*Node]string
}

// CanMakeHosts says what is missing, if anything.
func CanMakeHosts() error {
	if os.Geteuid() != 0 {
		return errors.New("network namespaces need root")
	}
	_, noIP := exec.LookPath("ip")
	_, noNft := exec.LookPath("nft")
	return errors.Join(noIP, noNft)
}

// NewHosts returns a network with no nodes, to a test that is Enclosed with a network of its own.
// Its Attach is for Prepare.
func NewHosts(t testing.TB) *Hosts {
	t.Helper()
	if err := errors.Join(os.MkdirAll(namesDir, 0o755), Mount(t, namesDir, namesSize)); err != nil {
		t.Skip(err)
	}
	h := &Hosts{t: t, addresses: map[*Node]string{}}
	if err := feed("add table ip probe", "nft", "-f", "-"); err != nil {
		t.Skip("the kernel has no nftables: ", err)
	}
	h.run(`link set lo up
		link add bridge0 type bridge
		address add `+Bridge+`/24 dev bridge0
		link set bridge0 up`, "ip", "-batch", "-")
	return h
}

// Attach gives a node a host.
func (h *Hosts) Attach(n *Node) {
	h.t.Helper()
	address := fmt.Sprint(hostPrefix, len(h.addresses)+1)
	h.addresses[n] = address
	h.run(fmt.Sprintf(`netns add %[1]s
		link add to-%[1]s type veth peer name eth0 netns %[1]s
		link set to-%[1]s master bridge0 up`, n.Name), "ip", "-batch", "-")
	h.run(`link set lo up
		address add `+address+`/24 dev eth0
		link set eth0 up`, "ip", "-netns", n.Name, "-batch", "-")

	n.Addresses = Addresses{HTTP: address + ":80", HTTPS: address + ":443", Admin: address + ":7400", Cluster: address + ":7401"}
	n.address, n.launcher = n.Admin, []string{"ip", "netns", "exec", n.Name}
	n.args = append(n.args, "--http", n.HTTP, "--https", n.HTTPS, "--admin", n.Admin, "--cluster", n.Cluster)
}

// Cut cuts these links, and heals all others.
func (h *Hosts) Cut(links []Link) {
	h.t.Helper()
	for n := range h.addresses {
		rules := `add table ip cuts
			add chain ip cuts arriving { type filter hook input priority 0; }
			flush chain ip cuts arriving`
		for _, link := range links {
			if link.To == n {
				rules += "\nadd rule ip cuts arriving ip saddr " + h.addresses[link.From] + " drop"
			}
		}
		h.run(rules, "ip", "netns", "exec", n.Name, "nft", "-f", "-")
	}
}

func (h *Hosts) run(input string, command ...string) {
	h.t.Helper()
	if err := feed(input, command...); err != nil {
		h.t.Fatal(err)
	}
}

func feed(input string, command ...string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input + "\n")
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", cmd, err, said)
	}
	return nil
}
