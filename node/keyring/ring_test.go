package keyring

import (
	"bytes"
	"errors"
	"testing"
)

const (
	oldSecret = "the old secret, which is long enough"
	newSecret = "the new secret, which is long enough"
)

// member is a Ring with its disk.
type member struct {
	*Ring
	kept Record
	full error
}

func (m *member) start(secret string) (err error) {
	m.Ring, err = Open(secret, m.kept.File, func(r Record) error {
		if m.full == nil {
			m.kept = r
		}
		return m.full
	})
	return err
}

func (m *member) hears(other *member) bool {
	packet, ok := m.Unseal(other.Seal([]byte("hello")))
	return ok && string(packet) == "hello"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func started(t *testing.T) *member {
	t.Helper()
	m := new(member)
	must(t, m.start(oldSecret))
	return m
}

func TestMembersHearEachOtherThroughARestartAtEveryStep(t *testing.T) {
	t.Parallel()
	a, b, stranger := started(t), started(t), started(t)
	for _, stage := range []Stage{Accept, Use, Drop} {
		for _, m := range []*member{a, b} {
			_, err := m.Advance(newSecret, stage)
			must(t, err)
			must(t, m.start(oldSecret))
			if !a.hears(b) || !b.hears(a) {
				t.Fatalf("they are deaf to each other at %s", stage)
			}
			if moved, err := m.Advance(newSecret, Accept); moved || err != nil {
				t.Fatalf("a repeated step at %s: moved %v, error %v", stage, moved, err)
			}
			if bytes.Contains(m.kept.File, []byte(newSecret)) {
				t.Fatal("the file shows the secret")
			}
		}
	}
	if a.hears(stranger) || stranger.hears(a) || !a.Outdated() {
		t.Error("the old secret still counts")
	}

	must(t, a.start(newSecret))
	if !a.hears(b) || a.Outdated() {
		t.Error("the new secret does not count")
	}
	if err := a.start(oldSecret); !errors.Is(err, ErrUnknownSecret) {
		t.Errorf("the old secret, after a start with the new: %v", err)
	}
}

func TestAStepThatIsRefusedChangesNothing(t *testing.T) {
	t.Parallel()
	m := started(t)
	m.full = errors.New("no space")
	if _, err := m.Advance(newSecret, Accept); !errors.Is(err, m.full) || m.Next() != "" {
		t.Errorf("on a full disk: error %v, next %q", err, m.Next())
	}
	m.full = nil
	_, err := m.Advance(newSecret, Accept)
	must(t, err)
	if _, err := m.Advance("a third", Drop); !errors.Is(err, ErrRotating) || m.Next() != newSecret {
		t.Errorf("a second rotation: error %v, next %q", err, m.Next())
	}
}
