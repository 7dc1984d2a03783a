package changes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/rundir"
	"agentctl/broker/api"
	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

// version is that of everything in a run's directory.
const version = 1

// Beside the Saver's log and files, a run's directory has two files of JSON lines. They are only appended to, and a
// line that is not whole is ignored. The directory is locked for as long as the run lives.
const (
	infoName  = "run"   // an Info when it begins, and another when it ends
	stepsName = "steps" // a Step for each tool call
	aliasName = "as-"   // with another ID of the run's, an empty file
)

// A Kind says who made a run's changes.
type Kind string

// All but the first take back changes of the run that Info.Of names.
const (
	KindRun    Kind = "run" // a command
	KindUndo   Kind = "undo"
	KindHold   Kind = "hold"
	KindAccept Kind = "accept"
)

// Info describes a run.
type Info struct {
	Version   int    `json:"version"`
	ID        string `json:"id"`
	Kind      Kind   `json:"kind"`
	Of        string `json:"of,omitzero"`
	Workspace string `json:"workspace"`
	Command   string `json:"command"`
	// Unsaved says that the run had no sandbox, so its changes are unknown.
	Unsaved bool `json:"unsaved,omitzero"`
	// Compared says that its changes are whatever differed from a clone, whoever made them.
	Compared bool      `json:"compared,omitzero"`
	Started  time.Time `json:"started"`
	// Dropped are the paths of a hold that the user does not want.
	Dropped []string `json:"dropped,omitzero"`
	// The rest is set when it ends.
	Ended  time.Time `json:"ended,omitzero"`
	Exit   int       `json:"exit"`
	Counts Counts    `json:"changes"`
	// Private is what it changed in its own home and toolchains, which undo leaves alone.
	Private []Listed `json:"private,omitempty"`
	// Bytes is how much of the disk its saved files and its log take.
	Bytes int64 `json:"bytes"`
}

// A Step is the time from one allowed tool call to the next.
type Step struct {
	Number int       `json:"step"`
	Time   time.Time `json:"time,omitzero"`
	Tool   string    `json:"tool"`
	Text   string    `json:"text"`
	// Seq is the call's record in the audit chain.
	Seq uint64 `json:"seq,omitzero"`
}

// A Run is one run's part of the store. It reads its log once, and is for one goroutine.
type Run struct {
	Info
	store Store
	dir   string
	lock  *os.File // held by whoever began it

	entries  []entry
	replayed bool
	// length is how much of the log the entries stand for.
	length int64
	// whole is what all the entries add up to, or nil.
	whole    []Change
	contents contents
}

// Begin adds a run to the store. It is live until End is called, or this process ends.
func (s Store) Begin(info Info) (r *Run, err error) {
	info.Version, info.Started = version, time.Now()
	name := fmt.Sprintf("%016x-%s", info.Started.UnixNano(), info.ID)
	r = &Run{Info: info, store: s, dir: filepath.Join(s.dir, rundir.Digest(info.Workspace), name)}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return nil, err
	}
	if r.lock, err = os.Open(r.dir); err != nil {
		return nil, err
	}
	err = syscall.Flock(int(r.lock.Fd()), syscall.LOCK_EX)
	if err = cmp.Or(err, appendLine(r.path(infoName), r.Info)); err != nil {
		r.lock.Close()
		return nil, err
	}
	return r, nil
}

// Reopen returns the same run, for another goroutine or a fresh look at its log.
func (r *Run) Reopen() *Run { return &Run{Info: r.Info, store: r.store, dir: r.dir} }

// Directory opens the run's directory, for a Saver.
func (r *Run) Directory() (*os.File, error) { return os.Open(r.dir) }

func (r *Run) path(name string) string { return filepath.Join(r.dir, name) }

// AddStep records the tool call that begins a step.
func (r *Run) AddStep(step Step) error { return appendLine(r.path(stepsName), step) }

// AddID lets Find know the run by the ID that another broker has given it.
func (r *Run) AddID(id string) error { return os.WriteFile(r.path(aliasName+id), nil, 0o600) }

// End records how a run ended, and returns all its changes. Nothing may be writing to its log any more.
func (r *Run) End(exit int) ([]Change, error) {
	defer r.lock.Close()
	if log, err := os.Stat(r.path(undo.LogName)); err != nil || log.Size() != r.length {
		r.replayed = false
	}
	changes, err := r.Changes(Selection{})
	if err != nil {
		return nil, err
	}
	r.Ended, r.Exit, r.Counts, r.Bytes = time.Now(), exit, Count(changes), 0
	if len(r.entries) > 0 {
		r.Bytes = diskUsage(r.dir)
	}
	return changes, appendLine(r.path(infoName), r.Info)
}

func diskUsage(dir string) (size int64) {
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if path == filepath.Join(dir, undo.MirrorName) { // it shares its blocks, and is about to go
			return fs.SkipDir
		}
		if err == nil {
			size += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return size
}

// Live reports whether whoever began the run is still at it.
func (r *Run) Live() bool {
	if !r.Ended.IsZero() {
		return false
	}
	dir, err := os.Open(r.dir)
	if err != nil {
		return false
	}
	defer dir.Close()
	return errors.Is(syscall.Flock(int(dir.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (r *Run) changedSomething() bool {
	if !r.Ended.IsZero() {
		return r.Counts.Total() > 0 || len(r.Private) > 0
	}
	changes, _ := r.Changes(Selection{})
	return len(changes) > 0
}

// Steps returns the run's tool calls, in order. A run that had none has one step.
func (r *Run) Steps() ([]Step, error) {
	steps, err := readLines[Step](r.path(stepsName))
	if errors.Is(err, fs.ErrNotExist) {
		return []Step{{Number: 1, Time: r.Started, Text: r.Command}}, nil
	}
	return steps, err
}

// Rel returns a path relative to the workspace, or as it is if it lies outside.
func (r *Run) Rel(path string) string {
	if path == r.Workspace {
		return "."
	}
	return strings.TrimPrefix(path, r.Workspace+"/")
}

func (s Store) read(dir string) (*Run, error) {
	lines, err := readLines[Info](filepath.Join(dir, infoName))
	if len(lines) == 0 {
		return nil, cmp.Or(err, fs.ErrNotExist)
	}
	info := lines[len(lines)-1]
	if info.Version != version {
		return nil, api.Errorf(api.Incompatible, "%s has version %d, from a newer agentctl", dir, info.Version).
			WithHint("upgrade agentctl")
	}
	return &Run{Info: info, store: s, dir: dir}, nil
}

// tail returns the whole records of the log from an offset on, and moves the offset past them.
func (r *Run) tail(offset *int64) ([]undo.Record, error) {
	log, err := os.Open(r.path(undo.LogName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil || info.Size() <= *offset {
		return nil, err
	}
	var text strings.Builder
	text.Grow(int(info.Size() - *offset))
	if _, err := io.Copy(&text, io.NewSectionReader(log, *offset, info.Size()-*offset)); err != nil {
		return nil, err
	}
	records, used := undo.Parse(make([]undo.Record, 0, strings.Count(text.String(), "\n")), text.String())
	*offset += int64(used)
	return records, nil
}

func appendLine[T Info | Step](path string, value T) error {
	line, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

func readLines[T Info | Step](path string) (values []T, err error) {
	data, err := os.ReadFile(path)
	for line := range bytes.Lines(data) {
		var value T
		if json.Unmarshal(line, &value) == nil {
			values = append(values, value)
		}
	}
	return values, err
}

// Spell returns a path that the user typed in dir as the log has it. Links are resolved down to the workspace, and not
// in it, where the run may have made them.
func (r *Run) Spell(dir, typed string) string {
	path := filepath.Join(dir, typed)
	if filepath.IsAbs(typed) {
		path = filepath.Clean(typed)
	}
	if dirs.Within(r.Workspace, path) {
		return path
	}
	for above := path; above != "/"; above = parent(above) {
		if dirs.Resolve(above) == r.Workspace {
			return r.Workspace + path[len(above):]
		}
	}
	return filepath.Join(dirs.Resolve(parent(path)), filepath.Base(path))
}
