package proxy

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"lintel/proxy/certs"
	"lintel/proxy/handoff"
)

// authorize gives the first worker an authority, and returns what a client of shop.test needs.
func (r *rig) authorize() *tls.Config {
	authority, path := must(certs.NewAuthority(time.Now())), filepath.Join(r.t.TempDir(), "authority")
	check(r.t, os.WriteFile(path, authority, 0o600))
	r.workers[0].tls.issuer = certs.NewIssuer(path, nil)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(certs.RootPEM(authority)))
	return &tls.Config{RootCAs: roots, ServerName: "shop.test"}
}

// dialHTTPS hands the first worker a connection as if from the HTTPS port.
func (r *rig) dialHTTPS() *peer {
	l := listen(r.t)
	defer l.Close()
	client := newPeer(r.t, must(net.Dial("tcp", l.Addr().String())))
	r.workers[0].ServeConn(handoff.Conn{TCPConn: must(l.Accept()).(*net.TCPConn), TLS: true})
	return client
}

func TestAHandshakeThatStallsIsCutOff(t *testing.T) {
	client := newRig(t, 1, func(s *settings) { s.client.Head = 100 * time.Millisecond }).dialHTTPS()
	client.expectEnd()
}

func TestADrainWaitsForAHandshakeAndItsRequest(t *testing.T) {
	r := shop(t, namedOrigin(t, "shop"))
	config := r.authorize()
	client, done := tls.Client(r.dialHTTPS(), config), make(chan error)
	go func() { done <- r.workers[0].Shutdown(t.Context()) }()
	eventually(t, "the drain begins", func() bool { return !r.workers[0].conns.addListener(listen(t)) })
	must(io.WriteString(client, get("shop")))
	reply := must(io.ReadAll(client))
	equal(t, "the end of the reply", string(reply[len(reply)-6:]), "\r\nshop")
	client.Close()
	check(t, await(t, "Shutdown returns", done))
}
