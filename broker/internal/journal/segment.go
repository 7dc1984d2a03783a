package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentctl/broker/audit"
	"agentctl/platform/durable"
)

// A segment is the file that the chain is growing in.
type segment struct {
	disk
	number  int
	path    string
	info    fs.FileInfo
	size    int64
	written time.Time // when it was last
	// unsynced is the end of the file, since the last sync that succeeded. After
	// a failed sync the kernel may drop those pages and report success next time,
	// so they have to be written again.
	unsynced []byte
}

// disk is the part of os.File that can fail under a segment.
type disk interface {
	io.WriterAt
	io.Closer
	Sync() error
	Truncate(size int64) error
}

func openSegment(dir audit.Dir, number int) (*segment, error) {
	if err := os.MkdirAll(dir.AuditDir(), 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir.AuditDir(), audit.FileName(number))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err = errors.Join(err, durable.SyncDir(dir.AuditDir())); err != nil {
		f.Close()
		return nil, err
	}
	return &segment{disk: f, number: number, path: path, info: info, size: info.Size(), written: info.ModTime()}, nil
}

// untouched reports whether the path still leads to this file, at the size that
// the journal left it. If not, a record written here might never be read.
func (s *segment) untouched() bool {
	info, err := os.Stat(s.path)
	return err == nil && os.SameFile(info, s.info) && info.Size() == s.size
}

// append writes one line. A failure can leave the start of it, but never its
// ending, so readers see at worst a torn tail.
func (s *segment) append(line []byte) error {
	if _, err := s.WriteAt(line, s.size); err != nil {
		s.Truncate(s.size) //nolint:errcheck // if this fails too, recovery finds the torn tail
		return err
	}
	s.size += int64(len(line))
	s.unsynced = append(s.unsynced, line...)
	return nil
}

// synced notes that the first size bytes are on disk.
func (s *segment) synced(size int64) {
	if rest := int(s.size - size); rest < len(s.unsynced) {
		s.unsynced = append([]byte(nil), s.unsynced[len(s.unsynced)-rest:]...)
	}
}

// rewrite writes and syncs again all that a failed sync may have lost.
func (s *segment) rewrite() error {
	if _, err := s.WriteAt(s.unsynced, s.size-int64(len(s.unsynced))); err != nil {
		return err
	}
	if err := s.Sync(); err != nil {
		return err
	}
	s.unsynced = nil
	return nil
}
