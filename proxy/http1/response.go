package http1

import (
	"bytes"
	"net/http"
	"strconv"

	"lintel/proxy/exchange"
)

// parseResponse fills in r, but for its Body and Tunnel.
func parseResponse(head []byte, r *exchange.Response) (hop, error) {
	line, block := cutLine(head)
	protocol, line, _ := bytes.Cut(line, []byte(" "))
	code, reason, _ := bytes.Cut(line, []byte(" "))
	version, err := parseVersion(protocol)
	if err != nil {
		return hop{}, err
	}
	status, ok := parseDecimal(code)
	if !ok || len(code) != 3 || status < http.StatusContinue || !allIn(inValue, reason) {
		return hop{}, malformed("the status line is not a version, a status and a reason")
	}
	r.Status, r.Reason = int(status), reason
	h, err := parseHeader(block, version, &r.Header)
	if r.Status >= http.StatusOK && r.Status != http.StatusNoContent {
		r.Length = h.length
	}
	if r.Status == http.StatusSwitchingProtocols || r.Status == http.StatusUpgradeRequired {
		r.Upgrade = h.upgrade
	}
	return h, err
}

// bodyFollows reports whether a reply has a body, whatever its header says.
func bodyFollows(method []byte, status int) bool {
	return string(method) != http.MethodHead &&
		status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}

// appendResponseStart appends a head up to its framing.
func appendResponseStart(b []byte, r *exchange.Response) []byte {
	b = strconv.AppendInt(append(b, "HTTP/1.1 "...), int64(r.Status), 10)
	b = append(append(b, ' '), r.Reason...)
	if len(r.Reason) == 0 {
		b = append(b, http.StatusText(r.Status)...)
	}
	return appendUpgrade(appendFields(append(b, crlf...), r.Header), r.Upgrade)
}
