package admin

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
)

// keyPair is a certificate and its key, as their files last held them.
type keyPair struct {
	certFile, keyFile string
	log               *slog.Logger

	mu        sync.Mutex
	cert, key []byte
	served    *tls.Certificate
	complaint string // the last that was logged
}

// TLSConfig serves the pair in two PEM files, and a new one as soon as they hold it.
func TLSConfig(certFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	p := &keyPair{certFile: certFile, keyFile: keyFile, log: log}
	if err := p.reload(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, GetCertificate: p.current}, nil
}

// current reads the files for each handshake, which costs far less than the handshake does.
func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.reload(); err == nil {
		p.complaint = ""
	} else if err.Error() != p.complaint {
		p.complaint = err.Error()
		p.log.Warn("the admin API keeps its last good certificate", "error", err)
	}
	return p.served, nil
}

func (p *keyPair) reload() error {
	cert, noCert := os.ReadFile(p.certFile)
	key, noKey := os.ReadFile(p.keyFile)
	if err := cmp.Or(noCert, noKey); err != nil || p.served != nil && bytes.Equal(cert, p.cert) && bytes.Equal(key, p.key) {
		return err
	}
	const byteOrderMark = "\uFEFF"
	pair, err := tls.X509KeyPair(bytes.TrimPrefix(cert, []byte(byteOrderMark)), bytes.TrimPrefix(key, []byte(byteOrderMark)))
	if err == nil {
		p.cert, p.key, p.served = cert, key, &pair
	}
	return err
}
