// Package signed makes and checks signed URLs:
//
//	PATH?[QUERY&]expires=SECONDS&key_id=ID&signature=HEX[&UNSIGNED]
//
// The signature is the HMAC-SHA256 of all before "&signature=", byte for byte. Nothing is decoded or
// sorted first, so no two targets share one.
//
// A Verifier never changes, and is safe for concurrent use. Its errors are constants, fit to show to a client.
package signed

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lintel/cache/fb"
	"lintel/cache/vault"
)

const expiresMark, keyMark, signatureMark = "expires=", "&key_id=", "&signature="

// The reasons for a refusal.
var (
	ErrUnsigned   = errors.New("the URL is not signed")
	ErrMalformed  = errors.New("the URL's expires, key_id and signature are malformed or out of order")
	ErrUnknownKey = errors.New("the URL is signed with an unknown key")
	ErrMismatch   = errors.New("the URL's signature does not match")
	ErrExpired    = errors.New("the URL has expired")
	ErrAppended   = errors.New("a parameter that must be signed follows the URL's signature")
)

// Key signs URLs.
type Key struct {
	ID     string
	Secret []byte
}

// Sign returns a target, which is a path and perhaps a query, with a signature that is good until expires.
func (k Key) Sign(target string, expires time.Time) string {
	text := []byte(target)
	switch query := bytes.IndexByte(text, '?'); {
	case query < 0:
		text = append(text, '?')
	case query < len(text)-1:
		text = append(text, '&')
	}
	text = fmt.Appendf(text, "%s%d%s%s", expiresMark, expires.Unix(), keyMark, k.ID)
	return fmt.Sprintf("%s%s%x", text, signatureMark, k.sum(text))
}

func (k Key) sum(text []byte) []byte {
	mac := hmac.New(sha256.New, k.Secret)
	mac.Write(text)
	return mac.Sum(nil)
}

// Verifier checks the requests of one route.
type Verifier struct {
	keys     []Key
	unsigned []string
}

// Compile copies what it keeps.
func Compile(source *fb.Signing, keeper *vault.Keeper) (*Verifier, error) {
	v := new(Verifier)
	var key fb.SigningKey
	for i := range source.KeysLength() {
		source.Keys(&key, i)
		secret, err := keeper.Open(key.Secret())
		if err != nil {
			return nil, fmt.Errorf("the signing key %s cannot be opened: %w", key.Id(), err)
		}
		v.keys = append(v.keys, Key{ID: string(key.Id()), Secret: bytes.Clone(secret)})
	}
	for i := range source.UnsignedParametersLength() {
		v.unsigned = append(v.unsigned, string(source.UnsignedParameters(i)))
	}
	return v, nil
}

// Verify appends to dst the target without the signature's three parameters.
func (v *Verifier) Verify(dst, target []byte, now time.Time) ([]byte, error) {
	l, err := parse(target)
	if err != nil {
		return nil, err
	}
	key := slices.IndexFunc(v.keys, func(k Key) bool { return k.ID == string(l.keyID) })
	switch {
	case key < 0:
		return nil, ErrUnknownKey
	case !hmac.Equal(v.keys[key].sum(l.signed), l.signature[:]):
		return nil, ErrMismatch
	case now.Unix() >= l.expires:
		return nil, ErrExpired
	case !v.allows(l.appended, l.query):
		return nil, ErrAppended
	}
	dst = append(dst, l.path...)
	separator := byte('?')
	for _, part := range [...][]byte{l.query, l.appended} {
		if len(part) > 0 {
			dst, separator = append(append(dst, separator), part...), '&'
		}
	}
	return dst, nil
}

// allows takes only the very spelling that is listed, and no name that the signer has given a value.
func (v *Verifier) allows(appended, signed []byte) bool {
	if len(appended) == 0 {
		return true
	}
	// Some origins take a semicolon for "&".
	if bytes.ContainsAny(appended, ";#") {
		return false
	}
	var given uint64 // a bit for each of v.unsigned
	for parameter := range bytes.SplitSeq(signed, []byte("&")) {
		if i := v.indexOf(parameter); i >= 0 {
			given |= 1 << i
		}
	}
	for parameter := range bytes.SplitSeq(appended, []byte("&")) {
		if i := v.indexOf(parameter); i < 0 || given&(1<<i) != 0 {
			return false
		}
	}
	return true
}

func (v *Verifier) indexOf(parameter []byte) int {
	name, _, _ := bytes.Cut(parameter, []byte("="))
	return slices.IndexFunc(v.unsigned, func(listed string) bool { return listed == string(name) })
}

// WithoutSignature returns the start of a target, which is of no use to whoever reads it in a log.
func WithoutSignature(target []byte) []byte {
	before, _, _ := bytes.Cut(target, []byte(signatureMark))
	return before
}

// link is a signed target, taken apart.
type link struct {
	signed                []byte
	path, query, appended []byte
	keyID                 []byte
	expires               int64
	signature             [sha256.Size]byte
}

// parse reads from the end, so that the site may have parameters of the same names.
func parse(target []byte) (l link, err error) {
	path, query, _ := bytes.Cut(target, []byte("?"))
	query, rest, found := cutLast(query, signatureMark)
	if !found {
		return l, ErrUnsigned
	}
	l.path, l.signed = path, target[:len(path)+len("?")+len(query)]
	signature, appended, _ := bytes.Cut(rest, []byte("&"))
	query, l.keyID, _ = cutLast(query, keyMark)
	query, last, found := cutLast(query, "&")
	if !found {
		query, last = nil, query
	}
	l.query, l.appended = query, appended
	seconds, found := bytes.CutPrefix(last, []byte(expiresMark))
	if l.expires, err = strconv.ParseInt(string(seconds), 10, 64); err != nil || !found || len(signature) != 2*sha256.Size {
		return l, ErrMalformed
	}
	if _, err := hex.Decode(l.signature[:], signature); err != nil {
		return l, ErrMalformed
	}
	return l, nil
}

func cutLast(b []byte, mark string) (before, after []byte, found bool) {
	if i := bytes.LastIndex(b, []byte(mark)); i >= 0 {
		return b[:i], b[i+len(mark):], true
	}
	return b, nil, false
}
