package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"strconv"

	"lintel/node/master"
	"lintel/node/service"
	"lintel/node/upgrade"
	"lintel/raftfsm"
)

// Config is how a node is asked to run. An address left empty takes its default.
type Config struct {
	DataDir      string
	Name         string
	Region, Zone string
	Addresses
	Advertise string
	Join      []string
	Workers   int
	// Secret is the cluster's. If it is empty, Run looks in the data directory.
	Secret string
	// Witness makes it a node that votes and serves nothing.
	Witness bool
	// Pool is the primary one if it is empty.
	Pool raftfsm.Pool

	// DNS is where it answers DNS, if it does. PublicIPs are where visitors are sent to reach it.
	DNS       string
	PublicIPs []netip.Addr

	// Runners is the most runners at once. 0 is the default.
	Runners int
	// TenantMemory is the bytes that all workers together keep loaded tenants in. 0 sets no limit.
	TenantMemory   int64
	TrustedProxies []netip.Prefix
	ProxyProtocol  bool
	// ResponseDisk and ResponseMemory bound the response cache, in bytes. 0 turns a tier off.
	ResponseDisk, ResponseMemory int64
	// AccessLog is an absolute path, or "-" for standard output.
	AccessLog string
	// AllowFaults lets tenants' documents make processes fail, for drills.
	AllowFaults bool
	AdminAccess AdminAccess

	// Luggage is what the last build handed on, in an upgrade.
	Luggage upgrade.Luggage

	// NextSignal returns a context that ends when the node is told to stop once more.
	NextSignal func() (context.Context, func())

	// Supervisor is told when the node has started.
	Supervisor service.Notifier

	// Out gets what a person should read at the start.
	Out io.Writer
	Log *slog.Logger
}

func (c Config) check() error {
	word := regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9._-]{0,62})?$`)
	for _, f := range []flagValue{{"--name", c.Name}, {"--region", c.Region}, {"--zone", c.Zone}} {
		if !word.MatchString(f.value) {
			return fmt.Errorf("%s %q: use up to 63 letters, digits, dots, hyphens and underscores, beginning with a letter or digit", f.flag, f.value)
		}
	}
	if c.Workers < 1 || c.Workers > master.MaxWorkers {
		return fmt.Errorf("--workers %d: give a number from 1 to %d", c.Workers, master.MaxWorkers)
	}
	if err := c.checkPool(); err != nil {
		return err
	}
	if c.ProxyProtocol && len(c.TrustedProxies) == 0 {
		return errors.New("--proxy-protocol needs --trusted-proxies, to say whose headers to believe")
	}
	for _, seed := range c.Join {
		if err := (flagValue{"--join", seed}).checkAddress(); err != nil {
			return err
		}
	}
	for _, f := range append(c.flags(), flagValue{"--advertise", c.Advertise}, flagValue{"--dns", c.DNS}) {
		if f.value == "" {
			continue
		}
		if err := f.checkAddress(); err != nil {
			return err
		}
	}
	return nil
}

// flagValue is a value, with the flag to name when it is wrong.
type flagValue struct{ flag, value string }

func (f flagValue) checkAddress() error {
	_, port, err := net.SplitHostPort(f.value)
	if number, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil || number == 0 {
		return fmt.Errorf("%s %q: give a host and a port from 1 to 65535, such as 127.0.0.1:7401 or [::1]:7401", f.flag, f.value)
	}
	return nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && ip.IsLoopback())
}
