//go:build !race

package proxy

import (
	"crypto/tls"
	"testing"
)

// Package tls allocates once whenever it reads from its socket, which the client and the worker each do once.
func TestKeepAliveOverTLSAllocatesOnlyInPackageTLS(t *testing.T) {
	o := newScriptedOrigin(t)
	r := shop(t, o.url)
	config := r.authorize()
	client := tls.Client(r.dialHTTPS(), config)
	question, answer, in := []byte(browser("GET")), []byte(plainOK), make([]byte, 4<<10)
	must(client.Write(question))
	origin := o.accept()
	reply := func() {
		must(origin.Read(in))
		must(origin.Write(answer))
		must(client.Read(in))
	}
	reply()
	if got := testing.AllocsPerRun(500, func() { must(client.Write(question)); reply() }); got > 2 {
		t.Errorf("%v allocations", got)
	}
}
