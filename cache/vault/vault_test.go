package vault

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const document = `{"tls":{"key":"a private key"}}`

func TestOnlyItsKeyOpensWhatIsSealed(t *testing.T) {
	key := NewKey()
	sealed := key.Seal([]byte(document))
	if bytes.Contains(sealed, []byte("private")) || len(sealed) != len(document)+Overhead {
		t.Fatalf("sealed as %q", sealed)
	}
	copied, _ := ParseKey(key.Bytes())
	if plain, err := copied.Open(sealed); string(plain) != document {
		t.Errorf("opened as %q, %v", plain, err)
	}
	if _, err := NewKey().Open(sealed); !errors.Is(err, ErrWrongKey) {
		t.Errorf("another key: %v", err)
	}
	if _, err := (*Key)(nil).Open(sealed); !errors.Is(err, ErrNoKey) {
		t.Errorf("no key: %v", err)
	}
	for i := len(mark); i < len(sealed); i++ {
		flipped := bytes.Clone(sealed)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, sealed[:i]} {
			if _, err := key.Open(damaged); !errors.Is(err, ErrWrongKey) {
				t.Errorf("damage at %d: %v", i, err)
			}
		}
	}
}

func TestTextsShareNoNonce(t *testing.T) {
	key := NewKey()
	if a, b := key.Seal([]byte("a")), key.Seal([]byte("b")); bytes.HasPrefix(b, a[:len(mark)+nonceSize]) {
		t.Errorf("%x and %x", a, b)
	}
}

func TestAKeyIsNotPrinted(t *testing.T) {
	key := NewKey()
	if text := fmt.Sprintf("%v %+v", key, key); strings.Contains(text, fmt.Sprintf("%d", key.Bytes())) {
		t.Error(text)
	}
}

func TestOnlyWhatIsSealedWaitsForTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, keeper, began := NewKey(), NewKeeper(nil), time.Now()
		if plain, err := keeper.Open([]byte(document)); string(plain) != document || time.Since(began) != 0 {
			t.Errorf("plain: %q, %v, after %v", plain, err, time.Since(began))
		}
		sealed := key.Seal([]byte(document))
		if _, err := keeper.Open(sealed); !errors.Is(err, ErrNoKey) {
			t.Errorf("with no key coming: %v", err)
		}
		time.AfterFunc(patience/2, func() { keeper.Set(key) })
		if plain, err := keeper.Open(sealed); string(plain) != document {
			t.Errorf("with the key late: %q, %v", plain, err)
		}
	})
}
