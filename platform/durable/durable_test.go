package durable

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := WriteFile(path, []byte("old"), 0o640); err != nil {
		t.Fatal(err)
	}
	err := Write(path, 0o600, func(w io.Writer) error { return errors.Join(contents([]byte("ne"))(w), io.ErrShortWrite) })
	data, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if !errors.Is(err, io.ErrShortWrite) || string(data) != "old" || info.Mode().Perm() != 0o640 || len(entries) != 1 {
		t.Fatalf("%v, %q, %v, %v", err, data, info.Mode(), entries)
	}
}

func TestRacingCallersGetOneSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	var got [8][]byte
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() { got[i], _ = Secret(path, 32) })
	}
	wg.Wait()
	for _, secret := range got {
		if len(secret) != 32 || !bytes.Equal(secret, got[0]) {
			t.Fatalf("%x", got)
		}
	}
	if _, err := Secret(path, 16); err == nil {
		t.Error("a secret of the wrong size was accepted")
	}
}
