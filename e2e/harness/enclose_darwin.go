package harness

import (
	"errors"
	"syscall"
	"testing"
)

var errNoNamespaces = errors.New("only Linux has namespaces")

func namespaces(bool) (*syscall.SysProcAttr, error) { return nil, errNoNamespaces }

// Mount always fails here.
func Mount(testing.TB, string, int) error { return errNoNamespaces }
