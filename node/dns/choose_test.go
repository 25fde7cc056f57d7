package dns

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// nodesOf reads nodes such as "fit, fallback dead @eu". The nth has the address 10.0.0.n, or fd00::n as well or instead.
func nodesOf(text string) (nodes []Node) {
	for i, words := range strings.Split(text, ",") {
		four, six := netip.MustParseAddr(fmt.Sprint("10.0.0.", i+1)), netip.MustParseAddr(fmt.Sprint("fd00::", i+1))
		n := Node{Addresses: []netip.Addr{four}}
		for _, word := range strings.Fields(words) {
			switch word {
			case "fallback":
				n.Fallback = true
			case "drained":
				n.Withdrawn = true
			case "dual":
				n.Addresses = []netip.Addr{four, six}
			case "six":
				n.Addresses = []netip.Addr{six}
			case "hidden":
				n.Addresses = nil
			case "@eu", "@us":
				n.Region = word[1:]
			default:
				n.Health = Health(word)
			}
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func TestChoice(t *testing.T) {
	resort := []netip.Addr{netip.MustParseAddr("192.0.2.9"), netip.MustParseAddr("2001:db8::9")}
	anyone, six, european, placed := Client{}, Client{IPv6: true}, Client{Region: "eu"}, Client{Region: "us", Placement: []string{"eu"}}
	for _, c := range []struct {
		nodes      string
		lastResort []netip.Addr
		client     Client
		want       string
	}{
		{"fit, dead, not_ready, overloaded, fit drained, unheard, fit hidden, fit", resort, anyone, "primary [1 8]"},
		{"fit, dead, dead, fallback fit", resort, anyone, "primary [1]"},
		{"fit, fit, overloaded, fallback fit", resort, anyone, "primary [1 2]"},
		{"fit, overloaded, fallback fit, fallback dead", resort, anyone, "primary [1 3]"},
		{"fit, overloaded drained, fallback fit", resort, anyone, "primary [1]"},
		{"overloaded, dead, fallback fit", resort, anyone, "fallback [3]"},
		{"fit drained, fallback fit", resort, anyone, "fallback [2]"},
		{"unheard, unheard drained, fallback fit, fallback unheard", resort, anyone, "unheard [1]"},
		{"overloaded, dead, fallback overloaded", resort, anyone, "overloaded [1 3]"},
		{"dead, fit drained, fallback dead", resort, anyone, "last_resort [192.0.2.9]"},
		{"dead, fit drained", nil, anyone, "withdrawn [2]"},
		{"dead @eu, not_ready, dead drained", nil, european, "unhealthy [1 2]"},
		{"dead drained", nil, anyone, "any [1]"},
		{"fit hidden", nil, anyone, "none []"},

		{"fit @us, fit @eu, fit", nil, european, "primary [2]"},
		{"fit @us, fit @eu, fit", nil, anyone, "primary [1 2 3]"},
		{"fit @us, dead @eu, fallback fit @eu", nil, european, "primary [1]"},
		{"fit @us, fit @eu", resort, placed, "primary [2]"},
		{"fit @us, dead @eu, fallback fit @eu", resort, placed, "fallback [3]"},
		{"fit @us, dead @eu, fallback fit @us", resort, placed, "unhealthy [2]"},
		{"fit @us", resort, placed, "none []"},

		{"fit, overloaded, fallback fit", resort, Client{PoolLacks: true}, "primary [1]"},
		{"overloaded, fallback fit", resort, Client{PoolLacks: true}, "overloaded [1]"},
		{"dead, fallback fit", resort, Client{PoolLacks: true}, "last_resort [192.0.2.9]"},
		{"fallback fit", nil, Client{PoolLacks: true}, "any [1]"},
		{"dead, fallback fit @eu, fallback fit @us", resort, Client{PoolPlacement: []string{"us"}}, "fallback [3]"},

		{"fit dual, fit, fit six", nil, six, "primary [fd00::1 fd00::3]"},
		{"fit, dead dual, fallback fit dual", resort, six, "none []"},
		{"fit @eu, fit dual @us", nil, Client{IPv6: true, Region: "eu"}, "none []"},
		{"fit six @eu, fit @us", nil, european, "primary [2]"},
		{"dead dual", resort, six, "last_resort [2001:db8::9]"},
		{"fit six, fallback fit", nil, anyone, "fallback [2]"},
		{"fit six, dead", nil, anyone, "none []"},
	} {
		choice := choose(nodesOf(c.nodes), c.lastResort, c.client)
		if got := strings.ReplaceAll(fmt.Sprint(choice.Tier, " ", choice.Addresses), "10.0.0.", ""); got != c.want {
			t.Errorf("%s, for %+v: got %s, want %s", c.nodes, c.client, got, c.want)
		}
	}
}

func TestAChoiceIsNeverEmptyNorOutsideThePlacement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		node := rapid.Custom(func(t *rapid.T) (words string) {
			for _, options := range [][]string{{"fit", "overloaded", "not_ready", "unheard", "dead"}, {"", "fallback"}, {"", "drained"}, {"", "dual", "six"}, {"@eu", "@us"}} {
				words += " " + rapid.SampledFrom(options).Draw(t, "word")
			}
			return words
		})
		nodes := nodesOf(strings.Join(rapid.SliceOfN(node, 1, 6).Draw(t, "nodes"), ","))
		placement := []string{nodes[0].Region}
		both := Choice{Addresses: slices.Concat(
			choose(nodes, nil, Client{Region: "eu", Placement: placement}).Addresses,
			choose(nodes, nil, Client{Region: "eu", Placement: placement, IPv6: true}).Addresses)}
		if len(both.Addresses) == 0 || slices.ContainsFunc(nodes, func(n Node) bool { return both.Names(n) && n.Region != placement[0] }) {
			t.Fatalf("chose %v for %v", both.Addresses, placement)
		}
	})
}

func TestAnswersAreBoundedAndEven(t *testing.T) {
	const nodes, answers = 20, 10000
	all, random := choose(nodesOf("fit"+strings.Repeat(", fit", nodes-1)), nil, Client{}).Addresses, rand.New(rand.NewPCG(1, 2))
	first, named := map[netip.Addr]int{}, map[netip.Addr]int{}
	for range answers {
		drawn := draw(slices.Clone(all), random.IntN)
		first[drawn[0]]++
		for _, a := range drawn {
			named[a]++
		}
	}
	near := func(got, want int) bool { return got > want*8/10 && got < want*12/10 }
	for _, a := range all {
		if !near(first[a], answers/nodes) || !near(named[a], answers*maxAddresses/nodes) {
			t.Errorf("%v was first %d times, and named %d times", a, first[a], named[a])
		}
	}
}
