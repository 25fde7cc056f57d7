package depot

import (
	"context"
	"fmt"
	"io"
	"os"

	"lintel/cache/dataset"
	"lintel/node/taster"
)

// maxIntakes bounds the requests that have files on disk at once.
const maxIntakes = 8

// Upload is a file as it was sent. It lasts until its Intake is closed.
type Upload struct {
	Path string
	// Digest is its SHA-256, in hex.
	Digest string
	Size   int
}

// Intake holds the uploads of one request.
type Intake struct {
	depot *Depot
	dir   string // "" once it is closed
}

// Open returns an Intake, or taster.ErrBusy.
func (d *Depot) Open() (*Intake, error) {
	select {
	case d.intakes <- struct{}{}:
	default:
		return nil, fmt.Errorf("%w: this node is taking %d datasets already", taster.ErrBusy, maxIntakes)
	}
	dir, err := workroom(d.uploads)
	if err != nil {
		<-d.intakes
		return nil, err
	}
	return &Intake{d, dir}, nil
}

// Receive copies a file to disk. The caller bounds its size.
func (in *Intake) Receive(file io.Reader) (Upload, error) {
	return spool(in.dir, func(out io.Writer) error {
		_, err := io.Copy(out, file)
		return err
	})
}

// Close removes the uploads. Calling it again does nothing.
func (in *Intake) Close() {
	if in.dir != "" {
		_ = os.RemoveAll(in.dir) // or the next start does
		in.dir = ""
		<-in.depot.intakes
	}
}

// Judge has an upload compiled, only to learn whether it can be.
func (d *Depot) Judge(ctx context.Context, u Upload) (dataset.Summary, error) {
	done, err := d.takeTurn(ctx)
	if err != nil {
		return dataset.Summary{}, err
	}
	defer done()
	target := u.Path + ".compiled"
	defer os.Remove(target)
	return d.compile(ctx, u.Path, target)
}

// JudgeStream is Judge for a file that another node has received.
func (d *Depot) JudgeStream(ctx context.Context, file io.Reader) (dataset.Summary, error) {
	in, err := d.Open()
	if err != nil {
		return dataset.Summary{}, err
	}
	defer in.Close()
	upload, err := in.Receive(file)
	if err != nil {
		return dataset.Summary{}, err
	}
	return d.Judge(ctx, upload)
}
