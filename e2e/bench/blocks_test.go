//go:build bench && linux

package bench

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"lintel/e2e/harness"
	"lintel/node/rundir"
	"lintel/proxy/block"
)

func TestBlocks(t *testing.T) {
	results := &table{names: []string{lintel}}
	defer results.print()
	t.Run("spread", func(t *testing.T) { blockSpread(t, results) })
	t.Run("check", func(t *testing.T) { blockCheck(t, results) })
}

// blockSpread times a block from its PUT until the last of five nodes refuses the address.
func blockSpread(t *testing.T, results *table) {
	const rounds = 10
	c := harness.NewCluster(t, 5, harness.Workers(1))
	c.Leader().Deploy("shop", harness.NewOrigin(t, "shop", http.StatusOK).Document(host))
	c.Leader().Do(http.MethodPatch, "/v1/policy", `{"canary_bake": "10s", "wave_bake": "5s", "soak": "10m"}`).Expect(t, http.StatusOK)
	var took []float64
	for round := range rounds {
		address := net.IPv4(127, 0, 1, byte(round+1))
		if slices.ContainsFunc(c.Nodes, func(n *harness.Node) bool { return !servesFrom(address, n) }) {
			t.Fatalf("%s is refused before it is blocked", address)
		}
		began := time.Now()
		c.Nodes[round%len(c.Nodes)].Do(http.MethodPut, fmt.Sprint("/v1/blocks/b", round), fmt.Sprintf("cidrs: [%s]", address)).Expect(t, http.StatusAccepted)
		for _, n := range c.Nodes {
			for ; servesFrom(address, n); time.Sleep(5 * time.Millisecond) {
				if time.Since(began) > harness.Patience {
					t.Fatalf("%v still serves %s", n, address)
				}
			}
		}
		took = append(took, milliseconds(time.Since(began)))
	}
	results.add(t, "A block in force on five nodes, ms", ours(took...), target{factor: 1500})
	results.add(t, "A block in force on five nodes, the worst round, ms", ours(slices.Max(took)), target{factor: 1500})
}

func servesFrom(address net.IP, n *harness.Node) bool {
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: address}}).Dial("tcp", n.HTTP)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host)
	reply := make([]byte, 64)
	size, _ := conn.Read(reply)
	return bytes.HasPrefix(reply[:size], []byte("HTTP/1.1 200"))
}

// blockCheck times the ingress's check, on a node's own table.
func blockCheck(t *testing.T, results *table) {
	const networks, lookups, rounds = 1_000_000, 1 << 20, 5
	random := rand.New(rand.NewPCG(1, 2))
	address := func() netip.Addr {
		n := random.Uint32()
		return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
	}
	var list []byte
	for range networks {
		list = append(netip.PrefixFrom(address(), 24+random.IntN(9)).Masked().AppendTo(list), '\n')
	}
	n := harness.NewCluster(t, 1, harness.Workers(1)).Leader()
	n.Do(http.MethodPut, "/v1/datasets/million?wait=true", string(list)).Expect(t, http.StatusOK)
	n.Do(http.MethodPut, "/v1/blocks/million?wait=true", "lists: [million]").Expect(t, http.StatusOK)
	reader, err := block.NewReader(rundir.BlocksOf(n.DataDir), slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	var took []float64
	for range rounds {
		clients := make([]netip.Addr, lookups)
		for i := range clients {
			clients[i] = address()
		}
		barred, began := 0, time.Now()
		for _, client := range clients {
			if reader.Current().Bars(client) {
				barred++
			}
		}
		if took = append(took, float64(time.Since(began))/lookups); barred == 0 || barred == lookups {
			t.Fatalf("%d of %d addresses were barred", barred, lookups)
		}
	}
	results.add(t, "Checking a connection against a million blocked networks, ns", ours(took...), target{factor: 1000})
}
