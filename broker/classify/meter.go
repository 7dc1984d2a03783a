package classify

import (
	"errors"
	"io"
	"runtime/metrics"
	"strings"
	"sync"
)

// The parser needs over 100 bytes for each byte of dense syntax, and almost none
// for a heredoc or a quoted string. Which a text is shows only while it is parsed.
const (
	// MaxTree is the most memory that parsing one shell text may take.
	MaxTree = 256 << 20
	// meteredSize is the size from which a text could reach MaxTree.
	meteredSize = 1 << 20
	meterEvery  = 64 << 10
)

var (
	errTree = errors.New("it has more shell syntax than can be parsed within the limit of 256 MiB")
	// metering is held while a large text is parsed, so that the heap's growth is mostly its own.
	metering sync.Mutex
)

// metered returns text for the parser, and a function to call when it is parsed.
func metered(text string) (_ io.Reader, done func()) {
	if len(text) < meteredSize {
		return strings.NewReader(text), func() {}
	}
	metering.Lock()
	return &meter{text: strings.NewReader(text), least: heapSize()}, metering.Unlock
}

// A meter fails a Read once the heap has grown by MaxTree.
type meter struct {
	text      io.Reader
	least     uint64
	unchecked int
}

func (m *meter) Read(p []byte) (int, error) {
	m.unchecked += len(p)
	if m.unchecked >= meterEvery {
		size := heapSize()
		m.unchecked, m.least = 0, min(m.least, size)
		if size-m.least > MaxTree {
			return 0, errTree
		}
	}
	return m.text.Read(p)
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
