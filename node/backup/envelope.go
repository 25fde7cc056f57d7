package backup

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"filippo.io/age"
)

const (
	ageMagic = "age-encryption.org/v1\n"
	// A backup that is sealed with the cluster's secret is an age file with that as its passphrase.
	sealedMagic = ageMagic + "-> scrypt "
	// workFactor costs 32 MiB. No greater one is opened, so a file cannot choose what it costs a node.
	workFactor    = 15
	maxRecipients = 16
)

// Why a backup could not be decrypted.
var (
	ErrEncrypted = errors.New("the backup is encrypted to an age key")
	ErrSealed    = errors.New("the backup is sealed with the secret that its cluster had then")
)

// ParseRecipients reads age public keys. Its errors quote none: one might be private.
func ParseRecipients(keys []string) ([]age.Recipient, error) {
	if len(keys) > maxRecipients {
		return nil, fmt.Errorf("there may be %d recipients at most", maxRecipients)
	}
	var recipients []age.Recipient
	for i, key := range keys {
		parsed, err := age.ParseRecipients(strings.NewReader(key))
		if err != nil || len(parsed) != 1 || strings.ContainsAny(key, "\r\n") {
			return nil, fmt.Errorf("recipient %d is not an age public key, which begins with age1: `lintel backup keygen FILE` makes one", i+1)
		}
		recipients = append(recipients, parsed[0])
	}
	if len(recipients) > 1 {
		if _, err := age.Encrypt(io.Discard, recipients...); err != nil {
			return nil, fmt.Errorf("the recipients do not go together: %w", err)
		}
	}
	return recipients, nil
}

func sealWith(secret string) ([]age.Recipient, error) {
	recipient, err := age.NewScryptRecipient(secret)
	if err != nil {
		return nil, err
	}
	recipient.SetWorkFactor(workFactor)
	return []age.Recipient{recipient}, nil
}

// Keys are what a backup may be opened with.
type Keys struct {
	Identities []age.Identity
	Secrets    []string
}

// Decrypt returns the content of a backup, which need not be encrypted.
func (k Keys) Decrypt(in io.Reader) (io.Reader, error) {
	file := bufio.NewReader(in)
	start, err := file.Peek(len(sealedMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, unreadable(err)
	}
	identities, locked := k.Identities, ErrEncrypted
	switch {
	case !bytes.HasPrefix(start, []byte(ageMagic)):
		return file, nil
	case string(start) == sealedMagic:
		identities, locked = nil, ErrSealed
		for _, secret := range k.Secrets {
			if identity, err := age.NewScryptIdentity(secret); err == nil { // it refuses only an empty one
				identity.SetMaxWorkFactor(workFactor)
				identities = append(identities, identity)
			}
		}
	}
	if len(identities) == 0 {
		return nil, locked
	}
	plain, err := age.Decrypt(file, identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, fmt.Errorf("%w, which is not the one at hand", locked)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return plain, nil
}

// Open decrypts a backup, and reads its header.
func (k Keys) Open(in io.Reader) (*Reader, error) {
	plain, err := k.Decrypt(in)
	if err != nil {
		return nil, err
	}
	return NewReader(plain)
}
