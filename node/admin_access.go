package node

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"syscall"

	"lintel/node/admin"
	"lintel/node/credential"
	"lintel/node/datadir"
)

// AdminAccess is how the admin API is kept from strangers.
type AdminAccess struct {
	// Token, if empty, is what the data directory's admin-token holds, if there is that file.
	Token string
	// CertFile and KeyFile put the API under TLS.
	CertFile, KeyFile string

	tls *tls.Config
}

// secureAdmin settles the token and the certificate, before anything listens.
func (c *Config) secureAdmin() (err error) {
	access := &c.AdminAccess
	if access.Token == "" {
		if access.Token, err = credential.ReadFile(filepath.Join(c.DataDir, datadir.TokenFile)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return fmt.Errorf("cannot read the admin token: %w", err)
		}
	}
	access.Token = cmp.Or(access.Token, c.Luggage.AdminToken)
	switch exposed := !isLoopback(cmp.Or(c.Admin, "localhost:0")); {
	case exposed && access.Token == "":
		return fmt.Errorf("--admin %s is not a loopback address, so it needs a token: give --admin-token-file, "+
			"with the one that `lintel init` made, or a new one from `openssl rand -hex 32`", c.Admin)
	case (access.CertFile == "") != (access.KeyFile == ""):
		return errors.New("--admin-tls-cert and --admin-tls-key go together")
	case access.CertFile != "":
		if access.tls, err = admin.TLSConfig(access.CertFile, access.KeyFile, c.Log); err != nil {
			return fmt.Errorf("--admin-tls-cert and --admin-tls-key: %w", err)
		}
	case exposed:
		c.Log.Warn("the admin API is plain HTTP off loopback, so tokens and tenants' keys cross the network in the clear: "+
			"give --admin-tls-cert and --admin-tls-key", "admin", c.Admin)
	}
	return nil
}

// checkMemberHasToken keeps one careless member from opening a cluster of machines to its own users.
func (c *Config) checkMemberHasToken() error {
	if f, exposed := c.exposed(); exposed && c.AdminAccess.Token == "" {
		return fmt.Errorf("%s %s is not a loopback address, so it needs an admin token too: give --admin-token-file, with the one that `lintel init` made", f.flag, f.value)
	}
	return nil
}

func (a AdminAccess) wrap(listener net.Listener) net.Listener {
	if a.tls == nil {
		return listener
	}
	return tls.NewListener(listener, a.tls)
}
