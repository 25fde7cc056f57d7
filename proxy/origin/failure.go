package origin

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"syscall"

	"lintel/proxy/exchange"
	"lintel/proxy/guard"
	"lintel/proxy/health"
	"lintel/proxy/http1"
	"lintel/proxy/http2"
)

func badGateway(kind, detail string, cause error) *exchange.Failure {
	return &exchange.Failure{Blame: exchange.BlameOrigin, Status: http.StatusBadGateway, Kind: kind, Detail: detail, Cause: cause}
}

func gatewayTimeout(kind, detail string, cause error) *exchange.Failure {
	f := badGateway(kind, detail, cause)
	f.Status = http.StatusGatewayTimeout
	return f
}

func dialFailure(err error) *exchange.Failure {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		if lookup.IsTimeout {
			return gatewayTimeout("dns_timeout", "the origin's name was not resolved in time", err)
		}
		return badGateway("dns_error", "the origin's name does not resolve", err)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return badGateway("tls_certificate_error", "the origin's certificate is not trusted", err)
	}
	switch {
	case errors.Is(err, guard.ErrFenced), errors.Is(err, guard.ErrReserved):
		return badGateway("destination_ip_prohibited", err.Error(), err)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return gatewayTimeout("connection_timeout", "the origin did not accept a connection in time", err)
	case isAlert(err) && !errors.Is(err, errHandshake):
		return alertFailure(err)
	case errors.Is(err, errNoHTTP2):
		return badGateway("http_protocol_error", "the origin does not speak HTTP/2", err)
	case errors.Is(err, errHandshake):
		return badGateway("tls_protocol_error", "the TLS handshake with the origin failed", err)
	case errors.Is(err, syscall.ECONNREFUSED):
		return badGateway("connection_refused", "the origin refused the connection", err)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return &exchange.Failure{
			Blame: exchange.BlameProxy, Status: http.StatusServiceUnavailable,
			Kind: "connection_limit_reached", Detail: "the proxy has too many connections open", Cause: err,
		}
	}
	return badGateway("destination_unavailable", "the origin cannot be reached", err)
}

func replyFailure(err error) *exchange.Failure {
	if violation, ok := errors.AsType[*http1.Violation](err); ok {
		kind := "http_protocol_error"
		if violation.Status == http.StatusRequestHeaderFieldsTooLarge {
			kind = "http_response_header_section_size"
		}
		return badGateway(kind, "in the origin's reply, "+violation.Reason, err)
	}
	switch {
	case isAlert(err):
		return alertFailure(err)
	case errors.Is(err, http2.ErrUnprocessed):
		return badGateway("connection_terminated", "the origin would not take the request", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return gatewayTimeout("http_response_timeout", "the origin was silent for too long", err)
	case errors.Is(err, http1.ErrNoReply):
		return badGateway("connection_terminated", "the origin closed the connection without a reply", err)
	}
	return badGateway("http_response_incomplete", "the origin's reply broke off", err)
}

func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

// alertFailure guesses, since in TLS 1.3 the verdict on a client's certificate follows the handshake.
func alertFailure(err error) *exchange.Failure {
	return badGateway("tls_alert_received", "the origin ended the TLS session, perhaps for want of a client certificate", err)
}

func noOrigin() *exchange.Failure {
	f := badGateway("destination_unavailable", "every origin of the group is disabled", nil)
	f.Status = http.StatusServiceUnavailable
	return f
}

// reasonFor is what a failure says of the origin's health.
func reasonFor(f *exchange.Failure) health.Reason {
	switch f.Kind {
	case "dns_error", "dns_timeout":
		return health.Unresolved
	case "destination_ip_prohibited":
		return health.Prohibited
	case "connection_refused":
		return health.Refused
	case "connection_timeout", "destination_unavailable":
		return health.Unreachable
	case "tls_certificate_error":
		return health.Untrusted
	case "tls_protocol_error", "tls_alert_received":
		return health.Handshake
	case "http_response_timeout":
		return health.Silent
	}
	return health.Broken
}
