// Package store reads and writes the small JSON files in which agentctl keeps its
// own state. Each is one object, whose "version" member names its format.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/api"
	"agentctl/platform/durable"
)

// A File holds one T, which is a struct with no "version" member of its own.
type File[T any] struct {
	Path    string
	Version int
	// Remedy tells the user what to do about a file that cannot be read.
	Remedy string
}

type versioned[T any] struct {
	Version int `json:"version"`
	Content T   `json:",embed"` //nolint:staticcheck // it does not know this option of the JSON library's
}

// Read returns the zero T if there is no file. The error for a file that a newer
// agentctl wrote has the code api.Incompatible, whatever else the file holds.
func (f File[T]) Read() (T, error) {
	var none T
	data, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	if err != nil {
		return none, f.unreadable(err)
	}
	var head struct {
		Version int `json:"version"`
	}
	err = json.Unmarshal(data, &head)
	switch {
	case err != nil:
		return none, f.unreadable(err)
	case head.Version > f.Version:
		return none, api.Errorf(api.Incompatible, "%s has version %d, from a newer agentctl", f.Path, head.Version).
			WithHint("upgrade agentctl")
	case head.Version < f.Version:
		return none, f.unreadable(fmt.Errorf("it has version %d", head.Version))
	}
	var file versioned[T]
	if err := json.Unmarshal(data, &file); err != nil {
		return none, f.unreadable(err)
	}
	return file.Content, nil
}

func (f File[T]) unreadable(err error) error {
	return api.Errorf(api.Failed, "cannot read %s: %w", f.Path, err).WithHint(f.Remedy)
}

// Write replaces the file, making its directory if need be. Only its owner can
// read either. When Write returns nil the content is on disk; a crash before then
// leaves the old content. Bytes in a string that are not UTF-8 are stored as U+FFFD.
func (f File[T]) Write(content T) error {
	data, err := json.Marshal(versioned[T]{f.Version, content},
		json.Deterministic(true), jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(f.Path, append(data, '\n'), 0o600)
}
