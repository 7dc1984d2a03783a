package rundir

import (
	"os"
	"path/filepath"
	"testing"
)

// A mount shows the file itself, so it must stay the same file.
func TestRewriteLeavesOnlyTheNewContentInTheSameFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "roots")
	if err := Rewrite(path, 0o600, []byte("a longer, earlier text")); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(path, path+".shown"); err != nil {
		t.Fatal(err)
	}
	if err := Rewrite(path, 0o600, []byte("one "), []byte("two")); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path + ".shown"); string(got) != "one two" {
		t.Errorf("wanted %q, got %q (%v)", "one two", got, err)
	}
}
