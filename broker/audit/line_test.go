package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"agentctl/broker/audit"
	"agentctl/tests/support/chain"
)

func TestNewerFormatsAreRefused(t *testing.T) {
	if _, err := audit.Decode([]byte(`{"v":2,"seq":"new"}`)); !errors.Is(err, audit.ErrNewer) {
		t.Errorf("record: %v", err)
	}
	if _, err := audit.ParseHead([]byte(`{"v":2,"head":1,"key":"k"}`)); !errors.Is(err, audit.ErrNewer) {
		t.Errorf("head: %v", err)
	}
}

// FuzzRecord holds that any text survives a record, in a line that is safe to
// print, and that no bytes but the signed ones verify.
func FuzzRecord(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := key.Public().(ed25519.PublicKey)
	sample := chain.Workday(7)
	sample.Seq = 1
	line, err := sample.Seal(key)
	must(f, err)
	head := audit.Head{Seq: 1, Hash: audit.Sum(line)}
	must(f, head.Seal(key))
	for _, seed := range []string{string(head.Line) + "\n" + string(line), string(line), chain.Hostile, `","sig":"`, "\xff\U000e0041", ""} {
		f.Add([]byte(seed))
	}
	export := filepath.Join(f.TempDir(), "export")
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed, err := (&audit.Record{Seq: 1, Note: string(data)}).Seal(key)
		must(t, err)
		must(t, audit.Authentic(public, sealed))
		if r, err := audit.Decode(sealed); err != nil || r.Note != string([]rune(string(data))) {
			t.Fatalf("%q came back as %+v, %v", data, r, err)
		}
		if strings.ContainsFunc(string(sealed), func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("%q is not safe to print", sealed)
		}

		must(t, os.WriteFile(export, data, 0o600))
		if c, err := audit.OpenExport(export); err == nil && c.Verify(audit.Options{Key: public, Visit: func(*audit.Record) {}}).Verified &&
			(!bytes.Contains(data, line) || !bytes.Contains(data, head.Line)) {
			t.Fatalf("%q verifies", data)
		}
	})
}
