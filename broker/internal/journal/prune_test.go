package journal

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
)

// oldChain has four files of five records, from long ago, and its journal.
func oldChain(t *testing.T) (*Journal, func(i int) time.Time) {
	layout := dirs.Under(t.TempDir())
	when := func(i int) time.Time { return time.Date(2020, 1, 1+i, 0, 0, 0, 0, time.UTC) }
	_, err := chain.Write(layout, 20, 5, func(i int) audit.Record { return audit.Record{Event: audit.EventWarning, Time: when(i)} })
	if err != nil {
		t.Fatal(err)
	}
	j, err := Open(layout)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	return j, when
}

func (j *Journal) verified(t *testing.T, heads ...audit.Head) audit.Result {
	c, err := audit.Open(j.dir)
	if err != nil {
		t.Fatal(err)
	}
	return c.Verify(audit.Options{Heads: heads})
}

func TestAPrunedChainVerifiesAndHidesNoFurtherLoss(t *testing.T) {
	j, when := oldChain(t)
	old := j.head
	if files, err := j.Prune(when(12), audit.FileName(2)); err != nil || len(files) != 1 {
		t.Fatalf("keeping the second file: got %v, %v; want one dropped", files, err)
	}
	if files, err := j.Prune(when(12), ""); err != nil || len(files) != 1 {
		t.Fatalf("got %v, %v; want the second dropped, and not the third", files, err)
	}
	if got := j.verified(t, old); !got.Verified || got.First != 11 || got.OutsideHeads != 1 {
		t.Fatalf("got %+v, want it verified from record 11", got)
	}
	if err := os.Remove(filepath.Join(j.dir.AuditDir(), audit.FileName(3))); err != nil {
		t.Fatal(err)
	}
	if got := j.verified(t); got.Verified {
		t.Errorf("without another file: got %+v, want a problem", got)
	}
	if files, err := j.Prune(time.Now(), ""); err == nil {
		t.Errorf("pruning over that loss: got %v, want a refusal", files)
	}
}

func TestPruningEverythingLeavesTheRecordThatSaysSo(t *testing.T) {
	j, _ := oldChain(t)
	if _, err := j.Prune(time.Now().Add(time.Second), ""); err != nil {
		t.Fatal(err)
	}
	j.Close()
	j, err := Open(j.dir.Layout)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	if got := j.verified(t); !got.Verified || got.Records != 1 || got.Pruned.Through != 20 {
		t.Errorf("got %+v, want only the prune record", got)
	}
}

func TestEachDayHasAFileOfItsOwn(t *testing.T) {
	j, _ := oldChain(t)
	j.file.written = time.Now().AddDate(0, 0, -1)
	if err := j.Commit(&audit.Record{Event: audit.EventWarning}); err != nil || j.file.number != 5 {
		t.Errorf("got file %d, %v; want 5", j.file.number, err)
	}
}
