package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// Export writes the chain as one file: its head on the first line, and then
// the lines as they are, up to the record that the head names. Later records
// are left out, since nothing would show their removal. Damage is copied too,
// so the export of a chain that does not verify does not verify either.
func (c *Chain) Export(w io.Writer) (lines int, err error) {
	c.awaitHead()
	out := bufio.NewWriterSize(w, blockSize)
	write := func(text []byte) error {
		out.Write(text) //nolint:errcheck // the writer remembers its first error
		return out.WriteByte('\n')
	}
	if len(c.Head) > 0 {
		if err := write(c.Head); err != nil {
			return 0, err
		}
	}
	head, headErr := ParseHead(c.Head)
	next := fmt.Appendf(nil, "%s%d,", recordStart, head.Seq+1)
	key, keyErr := ParseKey(c.Key)
	past := false
	for line, err := range c.Lines(Position{}) {
		if err != nil {
			return lines, err
		}
		past = past || (headErr == nil && keyErr == nil && bytes.HasPrefix(line.Text, next))
		if line.Torn || (past && sound(key, line.Text, head.Seq)) {
			continue
		}
		if err := write(line.Text); err != nil {
			return lines, err
		}
		lines++
	}
	return lines, out.Flush()
}

// ExportRange is Export for the records from since until until, either of which may
// be zero. They go under a head of their own, so that they verify by themselves.
func (c *Chain) ExportRange(w io.Writer, since, until time.Time) (lines int, err error) {
	sealed, err := c.store.SealRange(since, until)
	if err != nil {
		return 0, err
	}
	head, err := ParseHead(sealed)
	if err != nil || head.Range == nil {
		return 0, errors.New("the broker did not sign the range")
	}
	if c, err = Open(c.store); err != nil { // the head may cover newer records
		return 0, err
	}
	out := bufio.NewWriterSize(w, blockSize)
	fmt.Fprintf(out, "%s\n", sealed)
	for line, err := range c.Lines(Position{}) {
		if err != nil {
			return lines, err
		}
		s, _ := readStart(line.Text)
		if s.seq >= head.Range.First {
			fmt.Fprintf(out, "%s\n", line.Text)
			lines++
		}
		if s.seq >= head.Seq {
			break
		}
	}
	return lines, out.Flush()
}

// sound reports whether the line is a record after seq that shows no damage.
func sound(key []byte, line []byte, seq uint64) bool {
	r, err := Decode(line)
	return err == nil && r.Seq > seq && !r.Damaged && Authentic(key, line) == nil
}

// OpenExport returns the chain in a file that Export wrote. A byte-order mark,
// other line endings and blank lines make no difference.
func OpenExport(path string) (*Chain, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	open := func(name string) (Reader, error) { return os.Open(name) }
	c := &Chain{Index: Index{Files: []File{{path, info.Size()}}}, open: open, export: true}
	for line, err := range c.Lines(Position{}) {
		if err != nil {
			return nil, err
		}
		text := bytes.TrimPrefix(line.Text, bom)
		if err := checkText(text); err != nil {
			return nil, fmt.Errorf("%s line %d %w", path, line.Number, err)
		}
		if _, err := Decode(text); err != nil {
			c.Head, c.afterHead = text, line
		}
		break
	}
	return c, nil
}
