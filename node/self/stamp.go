package self

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
)

// stampedBytes takes in the linker's build id, which is a hash of all the rest.
const stampedBytes = 64 << 10

// Open opens the running build's file.
func (p Program) Open() (*os.File, error) { return os.Open(p.path) }

// Stamp tells builds apart, even two of one version, without reading the whole file.
func (p Program) Stamp() (string, error) {
	file, err := p.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, stampedBytes))
	return fmt.Sprintf("%.8x", sha256.Sum256(head)), err
}
