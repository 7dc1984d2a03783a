package doctor

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"testing"
	"time"
)

func TestEachWayToRootIsNamedWithItsFix(t *testing.T) {
	for _, c := range []struct {
		uid          int
		groups, sudo string
		status       Status
		fix          string
	}{
		{1000, "users sudo", "", OK, ""},
		{1000, "users", "    (ALL : ALL) ALL\n", OK, ""},
		{1000, "users", "    (ALL) NOPASSWD: ALL\n", Warn, "visudo"},
		{1000, "users docker", "", Warn, `gpasswd -d "$USER" docker`},
		{0, "root", "", Warn, "ordinary user"},
	} {
		got := waysToRoot(c.uid, strings.Fields(c.groups), c.sudo)
		if len(got) != 1 || got[0].Status != c.status || !strings.Contains(got[0].Fix, c.fix) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestTheCAMustBeCurrentAndTrustedOnlyByRuns(t *testing.T) {
	issue := func(from time.Duration) string {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(from + time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	system, installed := x509.NewCertPool(), issue(-time.Minute)
	system.AppendCertsFromPEM([]byte(installed))
	for text, want := range map[string]Status{issue(-time.Minute): OK, installed: Warn, issue(-2 * time.Hour): Fail, issue(time.Hour): Fail, "": Fail} {
		if got := authority(text, system); got.Status != want || want != OK && got.Fix == "" {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
