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
	"lintel/proxy/http1"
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
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return gatewayTimeout("connection_timeout", "the origin did not accept a connection in time", err)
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
	case errors.Is(err, os.ErrDeadlineExceeded):
		return gatewayTimeout("http_response_timeout", "the origin was silent for too long", err)
	case errors.Is(err, http1.ErrNoReply):
		return badGateway("connection_terminated", "the origin closed the connection without a reply", err)
	}
	return badGateway("http_response_incomplete", "the origin's reply broke off", err)
}
