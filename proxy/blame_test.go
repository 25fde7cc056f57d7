package proxy

import (
	"io"
	"testing"
)

// Rollouts are judged by these counts, which no client can see.
func TestOnlyAnOriginsFailureCountsAgainstARevision(t *testing.T) {
	const long = "HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\npart"
	last := request("GET", "/", "Connection: close")
	upload := request("PUT", "/", "Content-Length: 9999999")
	for name, c := range map[string]struct {
		request, reply     string
		clientLeaves       bool
		requests, failures uint64
	}{
		"no reply":                     {last, "", false, 1, 1},
		"a garbled reply":              {last, "SSH-2.0\r\n\r\n", false, 1, 1},
		"chunks cut short":             {last, chunkedOK + "4\r\npart\r\n", false, 1, 1},
		"a splice cut short":           {last, long, false, 1, 1},
		"an upload refused":            {upload, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", false, 1, 0},
		"the client leaves at once":    {last, "", true, 0, 0},
		"the client leaves a reply":    {last, chunkedOK, true, 0, 0},
		"the client leaves a splice":   {last, long, true, 0, 0},
		"the client leaves its upload": {upload, "", true, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, client, origin := scripted(t, c.request)
			origin.head()
			if origin.send(c.reply); c.reply != "" {
				client.head()
			}
			if !c.clientLeaves {
				origin.Close()
				_, _ = io.Copy(io.Discard, client.in)
			}
			client.Close()
			r.wantTally(c.requests, c.failures)
		})
	}
}

func TestABadRequestDoesNotCountAgainstARevision(t *testing.T) {
	r := shop(t, deadOrigin(t))
	client := r.dial(0)
	equal(t, "status", client.ask(get("shop")).status, 502)
	equal(t, "status", client.ask(request("POST", "/", "Transfer-Encoding: chunked")+"0x2\r\n").status, 400)
	client.Close()
	r.wantTally(1, 1)
}
