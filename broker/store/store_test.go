package store

import (
	"os"
	"path/filepath"
	"testing"

	"agentctl/broker/api"
)

type note struct {
	Text string `json:"text"`
}

func TestWhatIsWrittenIsReadAndPrivate(t *testing.T) {
	f := File[note]{Path: filepath.Join(t.TempDir(), "new", "note.json"), Version: 1}
	if got, err := f.Read(); err != nil || got != (note{}) {
		t.Fatalf("with no file: got %+v, %v; want the zero value", got, err)
	}
	if err := f.Write(note{"hello"}); err != nil {
		t.Fatal(err)
	}
	if got, err := f.Read(); err != nil || got.Text != "hello" {
		t.Errorf("got %+v, %v; want hello", got, err)
	}
	if info, err := os.Stat(f.Path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
}

func TestANewerFileIsNeverTakenForADamagedOne(t *testing.T) {
	for text, newer := range map[string]bool{
		`{"version": 2, "text": "a"}`: true,
		`{"text": [1], "version": 2}`: true,
		`{"version": 1, "text": [1]}`: false,
		`{"text": "a"}`:               false,
		`{"version": 1, "te`:          false,
	} {
		f := File[note]{Path: filepath.Join(t.TempDir(), "note.json"), Version: 1}
		if err := os.WriteFile(f.Path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := f.Read()
		if err == nil || api.Is(err, api.Incompatible) != newer {
			t.Errorf("%s: got %v; want an error that is Incompatible: %t", text, err, newer)
		}
	}
}
