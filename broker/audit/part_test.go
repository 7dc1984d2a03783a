package audit_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentctl/broker/audit"
	"agentctl/tests/support/chain"
)

// exportRange exports the records from first to last, by their times.
func (f fixture) exportRange(first, last int) (string, error) {
	var out bytes.Buffer
	_, err := f.chain().ExportRange(&out, chain.Workday(first-1).Time, chain.Workday(last).Time)
	path := filepath.Join(f.State, "range.jsonl")
	return path, errors.Join(err, os.WriteFile(path, out.Bytes(), 0o600))
}

func TestARangeVerifiesByItselfAndNoPartOfItDoes(t *testing.T) {
	f := newFixture(t, 12, 5)
	rapid.Check(t, func(r *rapid.T) {
		first := rapid.IntRange(1, 12).Draw(r, "first")
		last := rapid.IntRange(first, 12).Draw(r, "last")
		path, err := f.exportRange(first, last)
		must(r, err)
		if got := f.verifyExport(path); !got.Verified || got.First != uint64(first) || got.Head != uint64(last) {
			r.Fatalf("got %+v, want records %d to %d verified", got, first, last)
		}
		line := rapid.IntRange(0, last-first+1).Draw(r, "line")
		edit(t, path, 0, func(lines []string) []string { return slices.Delete(lines, line, line+1) })
		if got := f.verifyExport(path); got.Verified {
			r.Fatalf("without line %d: got %+v, want a problem", line+1, got)
		}
	})
}

func TestARangeIsNotSignedOverDamageAndIsNoHeadForTheChain(t *testing.T) {
	f := newFixture(t, 12, 12)
	if _, err := f.SealRange(time.Now().AddDate(99, 0, 0), time.Time{}); !errors.Is(err, audit.ErrEmptyRange) {
		t.Errorf("got %v, want an empty range", err)
	}
	head, err := f.SealRange(chain.Workday(4).Time, time.Time{})
	must(t, err)
	edit(t, f.file(1), 0, func(lines []string) []string { return lines[4:] })
	if _, err := f.exportRange(3, 8); err == nil || !strings.Contains(err.Error(), "does not verify") {
		t.Errorf("got %v, want a refusal", err)
	}
	must(t, os.WriteFile(f.HeadFile(), head, 0o600))
	if got := f.chain().Verify(audit.Options{}); got.Verified {
		t.Errorf("got %+v, want a problem", got)
	}
}

func TestRelinkedRecordsPastTheHeadStillNeedTheirSignatures(t *testing.T) {
	f := newFixture(t, 3, 3)
	_, stranger, err := ed25519.GenerateKey(nil)
	must(t, err)
	edit(t, f.file(1), 0, func(lines []string) []string {
		forged := audit.Record{Seq: 4, Prev: audit.Sum([]byte(strings.TrimSpace(lines[2]))), Event: audit.EventDecision}
		line, err := forged.Seal(stranger)
		must(t, err)
		return append(lines, string(line)+"\n")
	})
	wantProblem(t, f.chain().Verify(audit.Options{}), "record 4 does not match its signature")
}

func FuzzVerifyAgreesWithCheckingEverySignature(f *testing.F) {
	f.Add(uint16(300), []byte(`","event":"prune`))
	f.Add(uint16(0), []byte("\n"))
	f.Fuzz(func(t *testing.T, at uint16, text []byte) {
		fx := newFixture(t, 4, 4)
		data, err := os.ReadFile(fx.file(1))
		must(t, err)
		must(t, os.WriteFile(fx.file(1), slices.Insert(data, int(at)%len(data), text...), 0o600))
		quick, full := fx.chain().Verify(audit.Options{}), fx.chain().Verify(audit.Options{Signatures: true})
		if quick.Verified != full.Verified {
			t.Errorf("got %+v, want %+v", quick, full)
		}
	})
}
