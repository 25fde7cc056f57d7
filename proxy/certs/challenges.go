package certs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"lintel/cache/store/disk"
)

// Challenges is the directory in which a node leaves for its workers the answers that an ACME
// authority is about to ask for. The empty one has none.
type Challenges string

// Challenge is a kind of question about a host.
type Challenge struct{ Type, Host string }

// ChallengesIn returns those of a run directory, which may be "".
func ChallengesIn(runDir string) Challenges {
	if runDir == "" {
		return ""
	}
	return Challenges(filepath.Join(runDir, "challenges"))
}

// file is a digest, since a client chooses the host.
func (c Challenge) file() string {
	sum := sha256.Sum256([]byte(c.Type + " " + c.Host))
	return hex.EncodeToString(sum[:])
}

// Answer returns the key authorization of a challenge, or nil if it is not pending.
func (d Challenges) Answer(c Challenge) []byte {
	if d == "" {
		return nil
	}
	answer, _ := os.ReadFile(filepath.Join(string(d), c.file())) // the authority reports one that cannot be read
	return answer
}

// Replace makes answers the pending ones. Calls must not overlap.
func (d Challenges) Replace(answers map[Challenge]string) error {
	kept, aside := map[string]bool{}, filepath.Join(string(d), "next")
	for c, answer := range answers {
		if kept[c.file()] = true; string(d.Answer(c)) == answer {
			continue
		}
		if err := disk.MakeDirs(string(d)); err != nil {
			return err
		}
		if err := os.WriteFile(aside, []byte(answer), 0o600); err != nil {
			return err
		}
		if err := os.Rename(aside, filepath.Join(string(d), c.file())); err != nil {
			return err
		}
	}
	files, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if !kept[file.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(string(d), file.Name())))
		}
	}
	return err
}
