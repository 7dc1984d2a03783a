package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"agentctl/platform/dirs"
)

// A Store holds a live chain. Dir is the one on disk; in system mode the CLI
// reaches the broker's through the operator socket.
type Store interface {
	// Index says what the store holds now. The head is read before the files are
	// listed, so a busy writer never makes it cover more than they hold.
	Index() (Index, error)
	// Open opens one of the files that Index lists, for reading.
	Open(name string) (Reader, error)
	// SealRange returns the line of a Head for the records from since until until.
	// Either may be zero.
	SealRange(since, until time.Time) ([]byte, error)
}

// A Reader is an open file of a Store.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// An Index lists a store's contents, unchecked. What is missing is empty.
type Index struct {
	Key   []byte `json:"key,omitzero"`  // the key file
	Head  []byte `json:"head,omitzero"` // the head's line
	Files []File `json:"files"`         // oldest first
}

// A File is one of the files that a chain is rotated into.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

// FileName is the name of a chain's nth file. Names sort in the chain's order.
func FileName(n int) string { return fmt.Sprintf("%08d.jsonl", n) }

// FileNumber undoes FileName. It returns 0 for any other name.
func FileNumber(name string) int {
	n, _ := strconv.Atoi(strings.TrimSuffix(name, ".jsonl"))
	if n < 1 || FileName(n) != name {
		return 0
	}
	return n
}

// Dir is the Store in a broker's state directory. The head and the keys are
// outside the records' directory, so that removing or restoring it shows.
type Dir struct{ dirs.Layout }

// HeadFile holds the newest signed head.
func (d Dir) HeadFile() string { return filepath.Join(d.State, "audit.head") }

// KeyFile holds the public key.
func (d Dir) KeyFile() string { return filepath.Join(d.State, "audit.pub") }

// Index implements Store.
func (d Dir) Index() (Index, error) {
	key, keyErr := os.ReadFile(d.KeyFile())
	head, headErr := d.readHead(key)
	entries, dirErr := os.ReadDir(d.AuditDir())
	for _, err := range []error{keyErr, headErr, dirErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Index{}, err
		}
	}
	index := Index{Key: key, Head: head}
	for _, entry := range entries {
		if FileNumber(entry.Name()) == 0 {
			continue
		}
		info, err := os.Stat(filepath.Join(d.AuditDir(), entry.Name()))
		if errors.Is(err, fs.ErrNotExist) { // it has just been pruned
			continue
		}
		if err != nil {
			return Index{}, err
		}
		index.Files = append(index.Files, File{entry.Name(), info.Size()})
	}
	return index, nil
}

// Open implements Store.
func (d Dir) Open(name string) (Reader, error) {
	if FileNumber(name) == 0 {
		return nil, fmt.Errorf("%q is not a file of the audit chain", name)
	}
	return os.Open(filepath.Join(d.AuditDir(), name))
}

// readHead reads the head, which the writer overwrites in place. A read that
// overlaps a write may see parts of two heads, so one that is not authentic is
// believed only after the writer has had time to finish.
func (d Dir) readHead(keyFile []byte) ([]byte, error) {
	key, keyErr := ParseKey(keyFile)
	for pause := time.Millisecond; ; pause *= 4 {
		head, err := os.ReadFile(d.HeadFile())
		head = bytes.TrimSpace(head)
		if err != nil || keyErr != nil || pause > 100*time.Millisecond || Authentic(key, head) == nil {
			return head, err
		}
		time.Sleep(pause)
	}
}
