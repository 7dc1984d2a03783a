package journal

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/audit"
	"agentctl/platform/dirs"
	"agentctl/tests/support/chain"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, layout dirs.Layout) *Journal {
	t.Helper()
	j, err := Open(layout)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

// filled returns a journal whose head covers n records.
func filled(t testing.TB, n int) *Journal {
	j := open(t, dirs.Under(t.TempDir()))
	for i := range n {
		must(t, j.Commit(new(chain.Workday(i))))
	}
	return j
}

// kill leaves the files as the death of the process would.
func kill(j *Journal) {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.closed = true
	j.file.Close()
	j.lock.Close()
}

func verify(t testing.TB, j *Journal) (result audit.Result, recoveries []string) {
	c, err := audit.Open(j.dir)
	must(t, err)
	result = c.Verify(audit.Options{Visit: func(r *audit.Record) {
		if r.Event == audit.EventRecovery {
			recoveries = append(recoveries, r.Note)
		}
	}})
	return result, recoveries
}

func wantSound(t *testing.T, j *Journal, records uint64, recovery string) {
	t.Helper()
	r, notes := verify(t, j)
	if !r.Verified || r.Records != records || (recovery == "") != (notes == nil) || !strings.Contains(strings.Join(notes, ""), recovery) {
		t.Fatalf("got %+v and recoveries %q, want %d sound records and %q", r, notes, records, recovery)
	}
}

func appendTo(path, text string) error {
	data, _ := os.ReadFile(path)
	return os.WriteFile(path, append(data, text...), 0o600)
}

func TestChainGoesOnAfterAStop(t *testing.T) {
	j := filled(t, 3)
	must(t, j.Close())
	if err := j.Append(new(audit.Record)); err == nil {
		t.Error("a closed journal took a record")
	}
	j = open(t, j.dir.Layout)
	must(t, j.Append(new(audit.Record)))
	wantSound(t, j, 4, "")
}

func TestSecondWriterIsRefused(t *testing.T) {
	if _, err := Open(filled(t, 1).dir.Layout); !errors.Is(err, ErrBusy) {
		t.Fatal(err)
	}
}

func TestCrashIsRecordedAndIsNoAlarm(t *testing.T) {
	for torn, note := range map[string]string{
		"":                             "did not stop in good order",
		`{"v":1,"seq":5,`:              "dropped an unfinished line of 15 bytes after record 4",
		strings.Repeat("\x00", 200000): "dropped an unfinished line of 200000 bytes",
	} {
		j := filled(t, 3)
		must(t, j.Append(new(audit.Record)))
		kill(j)
		must(t, appendTo(j.file.path, torn))
		wantSound(t, j, 4, "")
		wantSound(t, open(t, j.dir.Layout), 5, note)
	}
}

func TestCrashAtTheStartOfANewFileIsNoAlarm(t *testing.T) {
	for _, torn := range []string{"", `{"v"`} {
		j := filled(t, 2)
		kill(j)
		must(t, appendTo(filepath.Join(j.dir.AuditDir(), audit.FileName(2)), torn))
		wantSound(t, open(t, j.dir.Layout), 3, "good order")
	}
}

func TestCrashWhileStartingAChainIsNoAlarm(t *testing.T) {
	j := &Journal{dir: audit.Dir{Layout: dirs.Under(t.TempDir())}}
	must(t, j.loadKey(new(audit.Chain)))
	must(t, os.Remove(filepath.Join(j.dir.State, "audit.key")))
	wantSound(t, open(t, j.dir.Layout), 0, "")
}

func TestDamageIsNeverPaperedOver(t *testing.T) {
	dropLast := func(j *Journal) error {
		data, _ := os.ReadFile(j.file.path)
		return os.WriteFile(j.file.path, data[:strings.LastIndex(string(data), `{"v":1`)], 0o600)
	}
	for name, damage := range map[string]func(*Journal) error{
		"cut":            dropLast,
		"cut in a line":  func(j *Journal) error { return os.Truncate(j.file.path, j.file.size-9) },
		"emptied":        func(j *Journal) error { return os.Truncate(j.file.path, 0) },
		"removed":        func(j *Journal) error { return os.RemoveAll(j.dir.AuditDir()) },
		"added to":       func(j *Journal) error { return appendTo(j.file.path, "{}\n") },
		"headless":       func(j *Journal) error { return os.Remove(j.dir.HeadFile()) },
		"cut, headless":  func(j *Journal) error { return errors.Join(dropLast(j), os.Remove(j.dir.HeadFile())) },
		"cut, head junk": func(j *Journal) error { return errors.Join(dropLast(j), appendTo(j.dir.HeadFile(), "x")) },
		"all but the key": func(j *Journal) error {
			return errors.Join(os.RemoveAll(j.dir.AuditDir()), os.Remove(j.dir.HeadFile()), os.Remove(j.dir.KeyFile()))
		},
		"all but the head": func(j *Journal) error {
			return errors.Join(os.RemoveAll(j.dir.AuditDir()), os.Remove(filepath.Join(j.dir.State, "audit.key")), os.Remove(j.dir.KeyFile()))
		},
	} {
		for _, running := range []bool{false, true} {
			j := filled(t, 3)
			if !running {
				must(t, j.Close())
			}
			must(t, damage(j))
			for restarts := range 3 {
				if !running || restarts > 0 {
					j = open(t, j.dir.Layout)
				}
				r := audit.Record{Note: "afterwards"}
				must(t, errors.Join(j.Commit(&r), j.Close()))
				if result, _ := verify(t, j); result.Verified {
					t.Errorf("%s (running: %v) verifies after %d restarts", name, running, restarts)
				}
				if data, _ := os.ReadFile(j.file.path); !strings.Contains(string(data), r.Prev.String()) {
					t.Errorf("%s (running: %v): the next record cannot be read", name, running)
				}
			}
		}
	}
}

func TestFileReplacedByItsCopyLosesNothing(t *testing.T) {
	j := filled(t, 2)
	data, err := os.ReadFile(j.file.path)
	must(t, errors.Join(err, replace(j.file.path, data), j.Commit(new(audit.Record))))
	wantSound(t, j, 3, "")
}

// faulty is a disk that can fill up, or lose what it was asked to sync.
type faulty struct {
	disk
	full, stuck, losing bool
	synced              int64
	syncs               atomic.Int32
	slow                time.Duration
}

func (f *faulty) WriteAt(p []byte, at int64) (int, error) {
	if f.full && len(p) > 0 {
		n, _ := f.disk.WriteAt(p[:len(p)/2], at)
		return n, syscall.ENOSPC
	}
	return f.disk.WriteAt(p, at)
}

func (f *faulty) Truncate(size int64) error {
	if f.stuck {
		return syscall.EIO
	}
	return f.disk.Truncate(size)
}

func (f *faulty) Sync() error {
	f.syncs.Add(1)
	time.Sleep(f.slow)
	if f.losing {
		_, err := f.disk.WriteAt(make([]byte, 20), f.synced)
		return errors.Join(err, syscall.EIO)
	}
	return f.disk.Sync()
}

func (f *faulty) under(j *Journal) *faulty {
	f.disk, f.synced, j.file.disk = j.file.disk, j.file.size, f
	return f
}

func TestFullDiskRefusesRecordsUntilThereIsSpace(t *testing.T) {
	for _, stuck := range []bool{false, true} {
		j := filled(t, 2)
		disk := (&faulty{full: true, stuck: stuck}).under(j)
		r := new(audit.Record)
		if err := j.Append(r); !errors.Is(err, syscall.ENOSPC) || r.Seq != 0 {
			t.Fatalf("got %v and record %d", err, r.Seq)
		}
		if !stuck && j.Commit(r) == nil {
			t.Fatal("the disk is still full")
		}
		wantSound(t, j, 2, "")
		disk.full = false
		must(t, j.Commit(new(audit.Record)))
		wantSound(t, j, 4, "no space left on device")
	}
}

func TestFailedSyncRefusesRecordsAndIsWrittenAgain(t *testing.T) {
	j := filled(t, 2)
	disk := (&faulty{losing: true}).under(j)
	if j.Commit(new(audit.Record)) == nil || j.Append(new(audit.Record)) == nil || j.head.Seq != 2 {
		t.Fatalf("a record was accepted, or head %d signed, while syncs fail", j.head.Seq)
	}
	disk.losing = false
	must(t, j.Commit(new(audit.Record)))
	wantSound(t, j, 5, "records refused meanwhile: 1")
}

func TestWritersShareASync(t *testing.T) {
	const writers = 64
	j := filled(t, 0)
	disk := (&faulty{slow: 20 * time.Millisecond}).under(j)
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			r := new(audit.Record)
			err := j.Commit(r)
			c, _ := audit.Open(j.dir)
			if head, _ := audit.ParseHead(c.Head); err != nil || head.Seq < r.Seq {
				t.Errorf("record %d was committed under head %d: %v", r.Seq, head.Seq, err)
			}
		})
	}
	wg.Wait()
	if n := disk.syncs.Load(); n == 0 || n > writers/2 {
		t.Errorf("%d syncs for %d writers", n, writers)
	}
}

func TestAppendIsSyncedWithin50ms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := filled(t, 0)
		disk := new(faulty).under(j)
		must(t, errors.Join(j.Append(new(audit.Record)), j.Append(new(audit.Record))))
		before := disk.syncs.Load()
		time.Sleep(50 * time.Millisecond)
		if r, _ := verify(t, j); before != 0 || disk.syncs.Load() != 1 || r.Head != 2 {
			t.Fatalf("%d syncs, then %d, and head %d", before, disk.syncs.Load(), r.Head)
		}
	})
}

func TestClockThatJumpsBreaksNothing(t *testing.T) {
	j := filled(t, 1)
	must(t, j.Close())
	synctest.Test(t, func(t *testing.T) { // whose clock starts in the year 2000
		j := open(t, j.dir.Layout)
		must(t, j.Commit(new(audit.Record)))
		time.Sleep(100 * 365 * 24 * time.Hour)
		must(t, j.Commit(new(audit.Record)))
	})
	j = open(t, j.dir.Layout)
	must(t, j.Commit(new(audit.Record)))
	wantSound(t, j, 4, "")
}

func TestVerifyDuringWritesAndRotationIsNoAlarm(t *testing.T) {
	const writers, each = 4, 150
	j := filled(t, 0)
	j.maxFile = 20 << 10
	var running atomic.Int32
	running.Store(writers)
	for w := range writers {
		go func() {
			defer running.Add(-1)
			for i := range each {
				if err := []func(*audit.Record) error{j.Append, j.Commit}[w%2](new(chain.Workday(i))); err != nil {
					t.Error(err)
				}
			}
		}()
	}
	for running.Load() > 0 {
		if r, _ := verify(t, j); !r.Verified {
			t.Errorf("%+v", r)
		}
	}
	if wantSound(t, j, writers*each, ""); j.file.number < 10 {
		t.Errorf("only %d files", j.file.number)
	}
}

func TestNoActionIsTooLargeToRecord(t *testing.T) {
	j, huge := filled(t, 0), strings.Repeat("\x01", 3<<20)
	a := &action.Action{Text: huge, Parts: slices.Repeat([]action.Part{{Command: huge[:2000], Paths: []string{huge[:2000]}}}, 1500)}
	r := audit.Record{Action: a, Reason: huge}
	must(t, j.Append(&r))
	if !r.Abridged || !strings.HasSuffix(r.Action.Text, audit.Sum([]byte(huge)).String()+"]") || a.Text != huge || len(a.Parts[0].Paths[0]) != 2000 {
		t.Error("the record is not marked, lacks the hash, or changed its caller's action")
	}
}

func TestSlowListenersDelayNoWriterAndGetTheLastHead(t *testing.T) {
	j := filled(t, 0)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	records, release := j.Subscribe(ctx), make(chan struct{})
	var last audit.Head
	j.OnHead(func(h audit.Head) { <-release; last = h })
	for range 300 {
		must(t, j.Append(new(audit.Record)))
	}
	must(t, errors.Join(j.Commit(new(audit.Record)), j.Commit(new(audit.Record))))
	close(release)
	must(t, j.Close())
	if first := <-records; first.Seq != 1 || last.Seq != 302 || !last.Closed {
		t.Fatalf("first record %d, last head %+v", first.Seq, last)
	}
}

func BenchmarkAppend(b *testing.B) {
	j, sample := filled(b, 0), chain.Workday(0)
	b.ReportAllocs()
	for b.Loop() {
		must(b, j.Append(new(sample)))
	}
}
