package managed

import "lintel/proxy/exchange"

// Framed returns a body that breaks off unless it begins as a stream of gRPC does.
func Framed(body exchange.Body) exchange.Body { return &grpcBody{Body: body} }
