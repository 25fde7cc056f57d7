package backup

import (
	"encoding/base64"
	"encoding/json"
	"io"
)

// fileWriter makes a line of each write: a JSON string, in base64.
type fileWriter struct{ *writer }

func (w fileWriter) Write(part []byte) (int, error) {
	return len(part), w.line(append(base64.StdEncoding.AppendEncode([]byte{'"'}, part), '"'))
}

// File returns the file of the dataset that Next has just given. What is not read of it is skipped.
func (r *Reader) File() io.Reader { return fileReader{r} }

type fileReader struct{ *Reader }

func (r fileReader) Read(p []byte) (int, error) {
	if r.err == nil && len(r.part) == 0 {
		if r.owed == 0 {
			return 0, io.EOF
		}
		r.err = r.nextPart()
	}
	n := copy(p, r.part)
	r.part = r.part[n:]
	return n, r.err
}

func (r *Reader) nextPart() error {
	line, err := r.line()
	if err != nil {
		return err
	}
	var part []byte
	if json.Unmarshal(line, &part) != nil || len(part) == 0 || len(part) > r.owed {
		return r.damaged("it is no part of a dataset's file")
	}
	r.sum.Write(line)
	r.part, r.owed = part, r.owed-len(part)
	return nil
}

func (r *Reader) skipFile() (err error) {
	for r.owed > 0 && err == nil {
		err = r.nextPart()
	}
	r.part = nil
	return err
}
