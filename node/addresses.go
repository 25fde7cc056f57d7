package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"

	"lintel/node/clusterport"
	"lintel/node/master"
)

// The default ports, on 127.0.0.1. They step up together, so that several nodes
// start on one machine with no flags.
const (
	DefaultHTTPPort    = 8080
	DefaultHTTPSPort   = 8443
	DefaultAdminPort   = 7400
	DefaultClusterPort = 7401

	portStep = 10
	maxSteps = 300
)

// Addresses are where a node listens.
type Addresses struct {
	HTTP, HTTPS, Admin, Cluster string
}

func (a Addresses) flags() []flagValue {
	return []flagValue{{"--http", a.HTTP}, {"--https", a.HTTPS}, {"--admin", a.Admin}, {"--cluster", a.Cluster}}
}

// withDefaults fills in the addresses that were not given.
func (a Addresses) withDefaults(offset int) Addresses {
	local := func(port int) string { return "127.0.0.1:" + strconv.Itoa(port+offset) }
	return Addresses{
		HTTP:    cmp.Or(a.HTTP, local(DefaultHTTPPort)),
		HTTPS:   cmp.Or(a.HTTPS, local(DefaultHTTPSPort)),
		Admin:   cmp.Or(a.Admin, local(DefaultAdminPort)),
		Cluster: cmp.Or(a.Cluster, local(DefaultClusterPort)),
	}
}

// sockets is a node with all its addresses taken. The master holds those for traffic.
type sockets struct {
	Addresses
	offset int
	admin  net.Listener
	port   *clusterport.Port
	master *master.Client
	// taste is how a witness has documents tasted. It is set before the admin API starts.
	taste master.TasteFunc
}

// listen takes the node's addresses, moving the defaults up from where they
// last were until all are free. An address that was given never moves.
func listen(ctx context.Context, c Config, serving master.Config, offset int) (*sockets, error) {
	for range maxSteps {
		s := &sockets{Addresses: c.withDefaults(offset), offset: offset}
		offset = (offset + portStep) % (maxSteps * portStep)
		// The node to join may not be up yet; its address is not ours to take.
		if c.Cluster == "" && slices.ContainsFunc(c.Join, func(seed string) bool { return sameLocalPort(seed, s.Cluster) }) {
			continue
		}
		failed, err := s.open(ctx, c, serving)
		if err == nil || failed == "" {
			return s, err
		}
		given := slices.IndexFunc(c.flags(), func(f flagValue) bool { return f.value == failed })
		switch taken := errors.Is(err, syscall.EADDRINUSE); {
		case taken && given < 0:
		case taken:
			return nil, fmt.Errorf("%s %s: the address is already in use; stop what listens there, or choose another port", c.flags()[given].flag, failed)
		case given < 0:
			return nil, err
		default:
			return nil, fmt.Errorf("%s: %w", c.flags()[given].flag, err)
		}
	}
	return nil, errors.New("found no free ports near the defaults: give --http, --https, --admin and --cluster")
}

// open takes all the addresses or none. With an error, it names the one at fault, if one is.
func (s *sockets) open(ctx context.Context, c Config, serving master.Config) (failed string, err error) {
	if s.admin, err = c.Luggage.ListenAdmin(s.Admin); err != nil {
		return s.Admin, err
	}
	if s.port, err = clusterport.Listen(s.Cluster, serving.NodeID); err != nil {
		s.admin.Close()
		return s.Cluster, err
	}
	if c.Witness {
		return "", s.serveNothing(ctx, serving.DataDir)
	}
	serving.HTTP, serving.HTTPS = s.HTTP, s.HTTPS
	if s.master, err = master.Attach(ctx, serving, c.Log); err != nil {
		s.close()
		if refusal, ok := errors.AsType[*master.ListenError](err); ok {
			return refusal.Address, err
		}
	}
	return "", err
}

func (s *sockets) close() {
	s.admin.Close()
	s.port.Close()
}

func sameLocalPort(a, b string) bool {
	_, portA, _ := net.SplitHostPort(a)
	_, portB, _ := net.SplitHostPort(b)
	return portA == portB && isLoopback(a) && isLoopback(b)
}
