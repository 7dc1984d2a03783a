package scan

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A source supplies a window's bytes.
type source interface {
	// advance drops the first bytes of the text that it last returned, and
	// returns the rest with some more. paused says that no more is ready yet.
	advance(drop int) (text []byte, paused bool, err error)
	close()
}

const (
	windowSize = 12 * MaxSecret
	// minMapped is the size from which mapping a file is cheaper than reading it.
	minMapped = 1 << 20
)

func newSource(r io.Reader) source {
	if file, ok := r.(*os.File); ok {
		if m, err := mapFile(file); err == nil {
			return m
		}
	}
	return &readSource{r: r, buf: make([]byte, windowSize)}
}

type readSource struct {
	r          io.Reader
	buf        []byte
	start, end int
}

func (s *readSource) advance(drop int) ([]byte, bool, error) {
	s.start += drop
	if len(s.buf)-s.end < MaxSecret {
		s.start, s.end = 0, copy(s.buf, s.buf[s.start:s.end])
	}
	n, err := s.r.Read(s.buf[s.end:])
	s.end += n
	return s.buf[s.start:s.end], s.end < len(s.buf), err
}

func (s *readSource) close() {}

// A mappedSource spares the kernel's copy, which costs half as much as the search.
type mappedSource struct {
	data              []byte
	freed, start, end int
}

func mapFile(file *os.File) (*mappedSource, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil || !info.Mode().IsRegular() || info.Size()-offset < minMapped {
		return nil, errors.ErrUnsupported
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	_, _ = file.Seek(info.Size(), io.SeekStart) // where reading would have left it
	return &mappedSource{data: data, start: int(offset), end: int(offset)}, nil
}

func (s *mappedSource) advance(drop int) (text []byte, paused bool, err error) {
	const step = 2 << 20 // a multiple of every page size
	s.start, s.end = s.start+drop, min(len(s.data), s.end+windowSize)
	for ; s.freed+step <= s.start; s.freed += step {
		_ = unix.Madvise(s.data[s.freed:s.freed+step], unix.MADV_DONTNEED) // keeps resident memory constant
	}
	if s.end == len(s.data) {
		err = io.EOF
	}
	return s.data[s.start:s.end], false, err
}

func (s *mappedSource) close() { _ = unix.Munmap(s.data) }
