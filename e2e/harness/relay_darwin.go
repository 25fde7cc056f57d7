package harness

import "net"

// RelaysCut reports whether Relays can tell who dialled, without which they cut no stream.
const RelaysCut = false

func farEnd(net.Conn) func(pid int) bool { return func(int) bool { return false } }
