//go:build !linux

package http1

// splice declines: only Linux moves bytes between sockets without a copy.
func splice(*wire, *body, *int64) (done bool, err error) { return false, nil }
