package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"agentctl/broker/userfs"
	"agentctl/platform/filewatch"
)

type countingFS struct {
	userfs.FS
	looks int
}

func (c *countingFS) Stat(path string) (userfs.Info, error) {
	c.looks++
	return c.FS.Stat(path)
}

func TestAWatchSavesLookingAndMissesNoChange(t *testing.T) {
	path, fs := filepath.Join(t.TempDir(), "config.json"), &countingFS{FS: userfs.Local}
	w := &Watched[Config]{FS: fs, Path: path, Parse: Parse, Watch: new(filewatch.Watch)}
	defer w.Watch.Close()
	const changes, gets = 20, 50
	for i := range int64(changes) {
		old := time.Now().Add(-time.Hour + time.Duration(i)*time.Second) // so that it counts as settled
		if os.WriteFile(path, fmt.Appendf(nil, `{"budgets": {"tokens_per_run": %d}}`, i), 0o600) != nil || os.Chtimes(path, old, old) != nil {
			t.Fatal("cannot write the file")
		}
		for range gets {
			if c, err := w.Get(); err != nil || c.Budgets.TokensPerRun != i {
				t.Fatalf("got %+v, %v; want a budget of %d", c, err, i)
			}
		}
	}
	if runtime.GOOS == "linux" && w.watched && fs.looks > changes*gets/4 {
		t.Errorf("it looked %d times for %d changes", fs.looks, changes)
	}
}
