package ca

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func mustOpen(t *testing.T, path string, now *time.Time) *Authority {
	t.Helper()
	a, err := open(path, func() time.Time { return *now })
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestLeavesSatisfyStrictVerifiersAtAnyTime(t *testing.T) {
	now := time.Now()
	a := mustOpen(t, filepath.Join(t.TempDir(), "ca.pem"), &now)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(a.PEM())
	for range 2 {
		for _, host := range []string{"api.example.com", "192.0.2.1", "2001:db8::1", strings.Repeat("long.", 20) + "example"} {
			c, err := a.Leaf(host)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := c.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now}); err != nil {
				t.Errorf("%s: %v", host, err)
			}
			if id := c.Leaf.AuthorityKeyId; len(id) == 0 || !bytes.Equal(id, a.root.Leaf.SubjectKeyId) {
				t.Errorf("%s: authority key identifier is %x", host, id)
			}
			if again, _ := a.Leaf(host); again != c {
				t.Errorf("%s: the leaf was issued twice", host)
			}
		}
		now = now.Add(2 * leafLifetime)
	}
}

func TestTheRootIsKeptUntilItIsNearItsEnd(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "ca.pem"), time.Now()
	first := mustOpen(t, path, &now).PEM()
	if bytes.Contains(first, []byte("KEY")) {
		t.Error("PEM holds the key")
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
	if !bytes.Equal(first, mustOpen(t, path, &now).PEM()) {
		t.Error("the root changed between starts")
	}
	now = now.Add(rootLifetime - day)
	if bytes.Equal(first, mustOpen(t, path, &now).PEM()) {
		t.Error("a root with one day left was kept")
	}
}

func TestADamagedFileIsNamedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ca.pem")
	_ = os.WriteFile(path, []byte("junk"), 0o600)
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("error is %v", err)
	}
	if data, _ := os.ReadFile(path); string(data) != "junk" {
		t.Error("the file was replaced")
	}
}
