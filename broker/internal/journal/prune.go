package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"agentctl/broker/audit"
	"agentctl/platform/durable"
)

// Prune removes the oldest files whose records are all from before the time, but
// none from the file keepFrom on, if that is set. It returns the files that went.
//
// The record that says so is on disk first. A crash after it leaves some of the
// files, and a chain that still verifies.
func (j *Journal) Prune(before time.Time, keepFrom string) ([]audit.File, error) {
	j.pruneMu.Lock()
	defer j.pruneMu.Unlock()
	if err := j.closeIfOlder(before); err != nil {
		return nil, err
	}
	files, pruned, err := j.dir.Prunable(j.key, before, keepFrom)
	if err != nil || pruned.Through == 0 {
		return nil, err
	}
	err = j.Commit(&audit.Record{
		Event: audit.EventPrune, Claim: audit.Observed, Pruned: &pruned,
		Note: fmt.Sprintf("dropped the records up to %d, all from before %s", pruned.Through,
			pruned.Before.Format(time.RFC3339)),
	})
	if err != nil {
		return nil, err
	}
	for i, file := range files { // oldest first, so that what is left has no gap
		if err := os.Remove(filepath.Join(j.dir.AuditDir(), file.Name)); err != nil {
			return files[:i], err
		}
		if err := durable.SyncDir(j.dir.AuditDir()); err != nil {
			return files[:i+1], err
		}
	}
	return files, nil
}

// closeIfOlder goes on in a new file if nothing was written to this one since the time.
func (j *Journal) closeIfOlder(before time.Time) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return errClosed
	}
	if err := j.mend(); err != nil || j.file.size == 0 || !j.file.written.Before(before) {
		return err
	}
	return j.rotate()
}
