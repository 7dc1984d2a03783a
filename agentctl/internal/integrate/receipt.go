package integrate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
)

// formatVersion is that of receipts and intents.
const formatVersion = 1

// A Scope says whose settings an install is in.
type Scope string

// The scopes, as --scope spells them.
const (
	User     Scope = "user"
	Project  Scope = "project"
	Anywhere Scope = "" // whichever of the two exist
)

// A receipt lists what one install added, and what it displaced. It is stored
// sealed, in integrations/TOOL.json for the user and TOOL-HASH.json for a project.
type receipt struct {
	Project string         `json:"project,omitzero"`
	Profile action.Profile `json:"profile"`
	Time    time.Time      `json:"time"` // of the first install; a reinstall keeps it
	Hook    string         `json:"hook"` // the program that the hooks name
	Files   []*file        `json:"files"`
	Managed string         `json:"managed_sha256,omitzero"`
}

// A file holds either entries among the user's own, or the Whole of our text.
type file struct {
	Path     string            `json:"path"`
	Entries  []entry           `json:"entries,omitzero"`
	Whole    string            `json:"whole,omitzero"`
	Scaffold settings.Scaffold `json:"scaffold,omitzero"`
	// Made lists the file and the directories above it that did not exist, innermost first.
	Made []string `json:"made,omitzero"`
}

// A sealed value is what is on disk. The digest shows damage or a hand's edit.
type sealed struct {
	Version int            `json:"version"`
	Digest  string         `json:"sha256"`
	Content jsontext.Value `json:"content"`
}

var errDamaged = errors.New("is damaged")

func seal[T any](v T) []byte {
	content := settings.Encode(v)
	data := settings.Encode(sealed{formatVersion, hash(content), content})
	_ = data.Indent() // it has just been encoded
	return append(data, '\n')
}

// unseal returns nil if there is no file.
func unseal[T any](path string) (*T, error) {
	data, _, err := readFile(path)
	if data == nil {
		return nil, err
	}
	var s sealed
	v := new(T)
	err = json.Unmarshal(data, &s)
	if err == nil && s.Version > formatVersion {
		return nil, api.Errorf(api.Incompatible, "%s was written by a newer agentctl", path).WithHint("upgrade agentctl")
	}
	if err != nil || hash(s.Content) != s.Digest || json.Unmarshal(s.Content, v) != nil {
		return nil, fmt.Errorf("%s %w", path, errDamaged)
	}
	return v, nil
}

func (in *Integration) store() string { return filepath.Join(in.dirs.UserState, "integrations") }

func (in *Integration) receiptPath(project string) string {
	if project == "" {
		return filepath.Join(in.store(), in.Name+".json")
	}
	return filepath.Join(in.store(), fmt.Sprintf("%s-%.8x.json", in.Name, sha256.Sum256([]byte(project))))
}

// projects lists a scope's values of receipt.Project, nearest first.
func (in *Integration) projects(scope Scope) []string {
	return map[Scope][]string{User: {""}, Project: {in.workspace}, Anywhere: {in.workspace, ""}}[scope]
}

// receipts returns those that apply in the workspace, nearest first.
func (in *Integration) receipts(scope Scope) (found []*receipt, err error) {
	for _, project := range in.projects(scope) {
		r, err := unseal[receipt](in.receiptPath(project))
		if err != nil {
			return nil, err
		}
		if r != nil {
			found = append(found, r)
		}
	}
	return found, nil
}

// The accessors below treat nil as empty: no install, or no such file in it.

func (r *receipt) files() []*file {
	if r == nil {
		return nil
	}
	return r.Files
}

func (r *receipt) file(path string) *file {
	if i := slices.IndexFunc(r.files(), func(f *file) bool { return f.Path == path }); i >= 0 {
		return r.Files[i]
	}
	return nil
}

func (f *file) entries() []entry {
	if f == nil {
		return nil
	}
	return f.Entries
}

func (f *file) find(e entry) *entry {
	if i := slices.IndexFunc(f.entries(), e.same); i >= 0 {
		return &f.Entries[i]
	}
	return nil
}

func (f *file) put(e entry) *entry {
	e.Hash = hash(e.Value)
	f.Entries = append(f.Entries, e)
	return &f.Entries[len(f.Entries)-1]
}

func (f *file) Set(path settings.Path, v jsontext.Value) {
	f.put(entry{Op: opSet, Path: path, Value: v})
}
func (f *file) Add(path settings.Path, v jsontext.Value) {
	f.put(entry{Op: opAdd, Path: path, Value: v})
}
func (f *file) List(path settings.Path) { f.put(entry{Op: opList, Path: path}) }

// Installed reports whether a receipt applies in the workspace, valid or not.
func (in *Integration) Installed() bool {
	receipts, err := in.receipts(Anywhere)
	return err != nil || len(receipts) > 0
}
