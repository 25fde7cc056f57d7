package node

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/netip"
	"path/filepath"

	"lintel/node/credential"
	"lintel/node/datadir"
	"lintel/raftfsm"
)

// Founding is what `lintel init` is asked for. A secret or token left empty is made.
type Founding struct {
	DataDir            string
	Cluster, Advertise string
	Secret, AdminToken string
}

// Founder is a data directory that is ready to found a cluster.
type Founder struct {
	DataDir               string
	SecretFile, TokenFile string
	// Address is the one to join. If it is not valid, NoAddress says why.
	Address   netip.AddrPort
	NoAddress error
}

// Init prepares a data directory, once, for the first node of a cluster.
func Init(f Founding) (Founder, error) {
	for _, given := range []flagValue{{"--cluster", f.Cluster}, {"--advertise", cmp.Or(f.Advertise, f.Cluster)}} {
		if err := given.checkAddress(); err != nil {
			return Founder{}, err
		}
	}
	address, noAddress := advertised(f.Advertise, f.Cluster, nil)
	if noAddress != nil && f.Advertise != "" {
		return Founder{}, noAddress
	}
	dir, err := datadir.Lock(f.DataDir)
	if err != nil {
		return Founder{}, err
	}
	defer dir.Unlock()
	identity, err := dir.Identity()
	switch {
	case err != nil:
		return Founder{}, err
	case identity.Cluster != "" || raftfsm.Exists(dir.Raft()):
		return Founder{}, fmt.Errorf("%s already holds a node's state; `lintel init` is for a new cluster, in a new --data-dir", dir.Path)
	case identity.Founder:
		return Founder{}, fmt.Errorf("`lintel init` has already prepared %s; start the node there with `lintel node`", dir.Path)
	}
	for file, given := range map[string]string{datadir.SecretFile: f.Secret, datadir.TokenFile: f.AdminToken} {
		placed, _ := credential.ReadFile(filepath.Join(dir.Path, file)) // most often, there is none
		if err := dir.KeepCredential(file, cmp.Or(given, placed, rand.Text()+rand.Text())); err != nil {
			return Founder{}, err
		}
	}
	identity.Founder = true
	return Founder{
		DataDir: dir.Path, SecretFile: filepath.Join(dir.Path, datadir.SecretFile), TokenFile: filepath.Join(dir.Path, datadir.TokenFile),
		Address: address, NoAddress: noAddress,
	}, dir.Keep(identity)
}

// checkNewcomer refuses, before any process starts, what a node with no state could not go on with.
func (n *node) checkNewcomer() error {
	f, exposed := n.config.exposed()
	switch {
	case !exposed || n.identity.Cluster != "":
		return nil
	case len(n.config.Join) == 0 && !n.identity.Founder:
		return fmt.Errorf("%s has no state, and with %s %s a node does not found a cluster unasked, since a replaced machine would start a second one: give --join with a member's address, or for a new cluster run `lintel init` first", n.dir.Path, f.flag, f.value)
	}
	_, err := advertised(n.config.Advertise, n.config.withDefaults(0).Cluster, n.config.Join)
	return err
}
