package master

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"

	"lintel/node/child"
	"lintel/node/ipc"
	"lintel/node/rundir"
)

// args is the command line of the process in a seat, as package roles reads it.
func (c Config) args(seat rundir.Seat) []string {
	args := []string{seat.Role, "--data-dir", c.DataDir}
	switch seat.Role {
	case rundir.Taster:
		return append(args, "--allow-faults="+strconv.FormatBool(c.AllowFaults))
	case rundir.Runner:
		return append(args, "--index", strconv.Itoa(seat.Index))
	case rundir.Worker, rundir.Quarantine:
		args = append(args, "--index", strconv.Itoa(seat.Index))
	}
	return append(args, "--settings", string(c.fingerprint()))
}

// settings is a Config without its data directory, which may go by several names.
type settings struct {
	Protocol int
	Config
	AuthorityInside bool // AuthorityFile follows the data directory's path
}

// fingerprint is what a process is started with. Only one with the same may be adopted.
func (c Config) fingerprint() []byte {
	s := settings{Protocol: ipc.Version, Config: c}
	s.AuthorityFile, s.AuthorityInside = strings.CutPrefix(c.AuthorityFile, c.DataDir)
	s.DataDir = ""
	encoded, _ := json.Marshal(s) // it has no field that can fail
	return encoded
}

// ParseConfig reads a Config from the two values that a command line has of it.
func ParseConfig(dataDir, fingerprint string) (Config, error) {
	var s settings
	if err := json.Unmarshal([]byte(fingerprint), &s); err != nil {
		return Config{}, fmt.Errorf("read the settings: %w", err)
	}
	s.DataDir = dataDir
	if s.AuthorityInside {
		s.AuthorityFile = dataDir + s.AuthorityFile
	}
	return s.Config, nil
}

// Child returns what concerns the child in a seat.
func (c Config) Child(seat rundir.Seat, log *slog.Logger) child.Config {
	return child.Config{
		DataDir: c.DataDir, NodeID: c.NodeID, Region: c.Region, Workers: c.Workers, Seat: seat, Log: log,
		HTTPPort: portOf(c.HTTP), HTTPSPort: portOf(c.HTTPS),
		TrustedProxies: c.TrustedProxies, ProxyProtocol: c.ProxyProtocol,
		AccessLog: c.AccessLog, AuthorityFile: c.AuthorityFile, AllowFaults: c.AllowFaults, TenantMemory: c.TenantMemory,
		ResponseDisk: c.ResponseDisk, ResponseMemory: c.responseMemoryOf(seat),
	}
}

// portOf cannot fail, since the master listens at address before it starts a child.
func portOf(address string) int {
	_, service, _ := net.SplitHostPort(address)
	port, _ := net.LookupPort("tcp", service)
	return port
}
