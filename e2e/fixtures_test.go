package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"lintel/e2e/harness"
)

var writeFixtures = flag.String("write-fixtures", "", "write what this build stores to this folder of testdata, before all are opened")

// These protect nothing but the fixtures.
const (
	fixtureSecret = "test-secret-of-the-fixtures-not-for-use"
	fixtureAdmin  = "test-admin-token-of-the-fixtures-not-for-use"
	fixtureHost   = "acme.saas.test"
)

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fixtureNode(t *testing.T, secret string) *harness.Node {
	return harness.NewNode(t, "fixture", harness.Workers(1), harness.Secret(secret), harness.Token(fixtureAdmin))
}

// TestFixtures opens what earlier builds have stored. See testdata/README.md.
func TestFixtures(t *testing.T) {
	t.Parallel()
	if *writeFixtures != "" {
		makeFixtures(t, filepath.Join("testdata", *writeFixtures))
	}
	archives, _ := filepath.Glob("testdata/*/data.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, archive := range archives {
		dir, err := filepath.Abs(filepath.Dir(archive))
		mustWork(t, err)
		t.Run(filepath.Base(dir)+"/data", func(t *testing.T) { openDataFixture(t, dir) })
		t.Run(filepath.Base(dir)+"/backup", func(t *testing.T) { openBackupFixture(t, dir) })
	}
}

func fixtureText(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	mustWork(t, err)
	return string(text)
}

func openDataFixture(t *testing.T, dir string) {
	n := fixtureNode(t, fixtureSecret)
	unpack(t, filepath.Join(dir, "data.tar.gz"), n.DataDir)
	n.Restart()
	expectFixtureServed(t, n, dir)

	team := n.As(fixtureText(t, dir, "test-token"))
	team.Do("GET", "/v1/tenants/team-a", "").Expect(t, http.StatusOK)
	team.Do("GET", "/v1/backup", "").Expect(t, http.StatusForbidden)
	expect(t, "a deleted tenant", n.Visit("gone.test"), unknownHost)
	n.Do("POST", "/v1/tenants/shop/rollback?wait=true", `{"revision": 1}`).Expect(t, http.StatusOK)
	expect(t, "a host of the first revision", n.Visit("old.shop.test").Status, http.StatusPermanentRedirect)
}

func openBackupFixture(t *testing.T, dir string) {
	n := fixtureNode(t, targetSecret)
	n.Restart()
	expectText(t, succeed(t, dir, "backup", "verify", "backup.age", "--identity", "test-identity"), "tenants 3, profiles 1, certificates 1")
	succeed(t, dir, "restore", "backup.age", "--identity", "test-identity", "--admin", n.Admin, "--admin-token", fixtureAdmin)
	expectFixtureServed(t, n, dir)
}

func expectFixtureServed(t *testing.T, n *harness.Node, dir string) {
	t.Helper()
	expect(t, "tenants", n.Tenants("").Total, 3)
	expectText(t, n.Do("GET", "/v1/policy", "").Body, `"soak": "7m"`)
	expect(t, "shop", n.Visit(shop).Status, http.StatusPermanentRedirect)
	expect(t, "a profile's user", n.Visit(fixtureHost).Status, http.StatusPermanentRedirect)

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(fixtureText(t, dir, "certificate.pem")))
	conn, err := tls.Dial("tcp", n.HTTPS, &tls.Config{ServerName: fixtureHost, RootCAs: roots})
	mustWork(t, err)
	conn.Close()

	// Only a backup shows a tenant's allowed origins.
	identity, err := age.GenerateX25519Identity()
	mustWork(t, err)
	file := n.Do("GET", "/v1/backup?recipient="+identity.Recipient().String(), "").Expect(t, http.StatusOK).Body
	plain, err := age.Decrypt(strings.NewReader(file), identity)
	mustWork(t, err)
	text, err := io.ReadAll(plain)
	mustWork(t, err)
	expectText(t, string(text), `{"name":"team-a","revision":1,"uses":["profiles/saas"],"fence":["public"]}`)
}

// makeFixtures uses only redirects, so that nothing need listen anywhere.
func makeFixtures(t *testing.T, dir string) {
	const redirects = `"origins": ["http://origin.invalid"], "routes": [{"name": "all", "https_redirect": true}]`
	dir, err := filepath.Abs(dir)
	mustWork(t, errors.Join(err, os.RemoveAll(dir), os.MkdirAll(dir, 0o755)))
	n, pair := fixtureNode(t, fixtureSecret), pairUntil(t, "*.saas.test", 9999)
	n.Restart()
	setPolicy(t, n, `{"canary_bake": "200ms", "wave_bake": "200ms", "soak": "7m"}`)
	deployShared(t, n.API, "certificates/wild", pair.JSON())
	deployShared(t, n.API, "profiles/saas", `{"tls": {"certificate_ref": "wild"}, `+redirects+`}`)
	n.Deploy("acme", `{"hosts": ["`+fixtureHost+`"], "profile": "saas", "labels": {"tier": "gold"}}`)
	n.Deploy("shop", `{"hosts": ["shop.test", "old.shop.test"], `+redirects+`}`)
	n.Deploy("shop", `{"hosts": ["shop.test"], `+redirects+`}`)
	n.Deploy("gone", `{"hosts": ["gone.test"], `+redirects+`}`)
	n.Do("DELETE", "/v1/tenants/gone?wait=true", "").Expect(t, http.StatusOK)
	made := n.Do("POST", "/v1/tokens", `{"name": "team", "role": "write", "tenants": ["team-*"], "profiles": ["saas"]}`).Expect(t, http.StatusCreated)
	token := harness.Decode[struct{ Token string }](t, made).Token
	n.As(token).Deploy("team-a", `{"hosts": ["team-a.saas.test"], "profile": "saas"}`)

	recipient := succeed(t, dir, "backup", "keygen", "test-identity")
	succeed(t, dir, "backup", "backup.age", "--recipient", recipient, "--admin", n.Admin, "--admin-token", fixtureAdmin)
	n.Stop()
	for name, content := range map[string]string{
		"data.tar.gz": pack(t, n.DataDir), "certificate.pem": pair.Certificate, "test-token": token,
		"test-identity": "# A test key. It protects nothing.\n" + fixtureText(t, dir, "test-identity"),
	} {
		mustWork(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

// pairUntil signs itself, and lasts to the end of a year.
func pairUntil(t *testing.T, host string, year int) harness.KeyPair {
	return pairEnding(t, host, time.Date(year, 12, 31, 23, 59, 59, 0, time.UTC))
}

func pairEnding(t *testing.T, host string, end time.Time) harness.KeyPair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	mustWork(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Lintel test fixture"}, DNSNames: []string{host},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		NotBefore: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: end,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	mustWork(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	mustWork(t, err)
	return harness.KeyPair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
}

// pack leaves out run/, which is of the processes and their machine.
func pack(t *testing.T, dir string) string {
	mustWork(t, os.RemoveAll(filepath.Join(dir, "run")))
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	mustWork(t, errors.Join(files.AddFS(os.DirFS(dir)), files.Close(), compressed.Close()))
	return archive.String()
}

func unpack(t *testing.T, archive, dir string) {
	compressed, err := gzip.NewReader(strings.NewReader(fixtureText(t, "", archive)))
	mustWork(t, err)
	for files := tar.NewReader(compressed); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		mustWork(t, err)
		if header.Typeflag == tar.TypeReg {
			path := filepath.Join(dir, header.Name)
			content, err := io.ReadAll(files)
			mustWork(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
		}
	}
}
