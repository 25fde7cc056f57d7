package upgrade

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"lintel/cache/store/disk"
)

// State is how far a node's upgrade has come.
type State string

// The states. After Refused nothing has changed, and after Stranded the new build stays though it failed.
const (
	Checking   State = "checking"
	Refused    State = "refused"
	Replacing  State = "replacing"
	Baking     State = "baking"
	Complete   State = "complete"
	Returning  State = "rolling_back"
	RolledBack State = "rolled_back"
	Stranded   State = "stranded"
)

func (s State) onProbation() bool { return s == Replacing || s == Baking }
func (s State) active() bool      { return s.onProbation() || s == Returning || s == Checking }

// Build is a program that a node has run, or was asked to.
type Build struct {
	// Version is what the program says of itself.
	Version string `json:"version,omitempty"`
	// SHA256 is the digest of its file.
	SHA256 string `json:"sha256,omitempty"`
	// Format is the newest state that it reads.
	Format int `json:"format,omitempty"`
	// Path is where the node looks for the next build while it runs this one.
	Path string `json:"path"`
}

// Record is a node's latest upgrade. Both builds read it, so its fields may only be added to.
type Record struct {
	State State `json:"state"`
	// Reason says why it was refused or rolled back.
	Reason string `json:"reason,omitempty"`
	// From is the build that the node ran before.
	From Build `json:"from"`
	// To is the new one.
	To Build `json:"to"`
	// Cluster is the id of the cluster's upgrade that this is part of, if any.
	Cluster string `json:"cluster,omitempty"`
	// Started is when it began.
	Started time.Time `json:"started"`
	Before  Baseline  `json:"before"`
}

// Baseline is how the old build did, which the new one is held to.
type Baseline struct {
	// Ready says whether the node could serve traffic.
	Ready bool `json:"ready"`
	// ErrorShare is the part of the requests that failed through Lintel's own fault.
	ErrorShare float64 `json:"error_share"`
}

// shelf is the directory that holds the Record, and a copy of each of its two builds.
type shelf string

func shelfOf(dataDir string) shelf { return shelf(filepath.Join(dataDir, "upgrade")) }

func (s shelf) recordFile() string { return filepath.Join(string(s), "record.json") }

// load returns the zero Record if there has been no upgrade.
func (s shelf) load() (r Record, err error) {
	text, err := os.ReadFile(s.recordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err == nil {
		err = json.Unmarshal(text, &r)
	}
	return r, err
}

func (s shelf) save(r Record) error {
	file, err := s.draft()
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(json.NewEncoder(file).Encode(r), file.Sync(), file.Close()); err != nil {
		return err
	}
	return disk.Install(file.Name(), s.recordFile())
}

func (s shelf) draft() (*os.File, error) {
	if err := disk.MakeDirs(string(s)); err != nil {
		return nil, err
	}
	return os.CreateTemp(string(s), "draft")
}
