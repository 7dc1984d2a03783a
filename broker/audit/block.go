package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// blockSize is how much is read, and given to one goroutine, at a time.
const blockSize = 128 << 10

var (
	bom         = []byte("\uFEFF")
	newline     = []byte("\n")
	errLongLine = fmt.Errorf("a line is longer than the limit of %d MiB", MaxLine>>20)
)

// A block is some whole lines of one file. Only a file's last block can lack a
// final line ending.
type block struct {
	data   []byte
	at     Position
	before int  // the lines that were read before it
	live   bool // it is from the file that is being written
}

func (b block) lines(yield func(Line) bool) {
	line := Line{End: b.at, Number: b.before}
	for text := range bytes.Lines(b.data) {
		line.Number++
		line.End.Offset += int64(len(text))
		line.Torn = b.live && !bytes.HasSuffix(text, newline)
		line.Text = bytes.TrimSpace(text)
		if (len(line.Text) > 0 || line.Torn) && !yield(line) {
			return
		}
	}
}

func (c *Chain) blocks(from Position) iter.Seq2[block, error] {
	return func(yield func(block, error) bool) {
		for i, file := range c.Files {
			b := block{at: Position{File: file.Name}, live: !c.export && i == len(c.Files)-1}
			switch {
			case file.Name < from.File:
				continue
			case file.Name == from.File:
				b.at = from
			case c.afterHead.End.File == file.Name:
				b.at, b.before = c.afterHead.End, c.afterHead.Number
			}
			if b.at.Offset < file.Size && !c.blocksOf(file, b, yield) {
				return
			}
		}
	}
}

// blocksOf yields the file's blocks, from b's place on.
func (c *Chain) blocksOf(file File, b block, yield func(block, error) bool) bool {
	f, err := c.open(file.Name)
	if err != nil {
		yield(block{}, err)
		return false
	}
	defer f.Close()
	for {
		if b.data, err = readAfter(f, b.at.Offset, file.Size); err != nil {
			yield(block{}, fmt.Errorf("%s: %w", file.Name, err))
			return false
		}
		if !yield(b, nil) {
			return false
		}
		if !bytes.HasSuffix(b.data, newline) {
			return true
		}
		b.at.Offset += int64(len(b.data))
		b.before += bytes.Count(b.data, newline)
	}
}

// readAfter returns the first lines between start and end. The unfinished line
// at the end of a read is read again with the next block, not carried over,
// because the writer may take back a torn line and write another in its place.
func readAfter(f Reader, start, end int64) ([]byte, error) {
	for size := int64(blockSize); ; size *= 2 {
		data, err := readAt(f, start, min(size, end-start))
		if i := bytes.LastIndexByte(data, '\n'); i >= 0 {
			return data[:i+1], err
		}
		if err != nil || int64(len(data)) < size {
			return data, err
		}
		if size > MaxLine {
			return nil, errLongLine
		}
	}
}

// readBefore returns the last lines before end, and where they start.
func readBefore(f Reader, end int64) (data []byte, start int64, err error) {
	for size := int64(blockSize); size <= 2*MaxLine; size *= 2 {
		start = max(0, end-size)
		if data, err = readAt(f, start, end-start); err != nil || start == 0 {
			return data, start, err
		}
		if _, rest, _ := bytes.Cut(data, newline); len(rest) > 0 {
			return rest, start + int64(len(data)-len(rest)), nil
		}
	}
	return nil, 0, errLongLine
}

// readAt returns up to size bytes.
func readAt(f Reader, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}
