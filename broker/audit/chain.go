package audit

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
)

// A Chain is a store or an export as it was at one moment. Records that are
// written later are not part of it. Reading one checks nothing: see Verify.
type Chain struct {
	Index
	open  func(name string) (Reader, error)
	store Store // nil for an export

	export    bool
	afterHead Line // an export's head, which its records follow
}

// Open returns the chain that the store holds now.
func Open(store Store) (*Chain, error) {
	index, err := store.Index()
	return &Chain{Index: index, open: store.Open, store: store}, err
}

// Absent reports whether there is no trace of a chain: no broker has run yet.
func (c *Chain) Absent() bool { return len(c.Key)+len(c.Head)+len(c.Files) == 0 }

// A Position is the place between two lines. The zero Position is the start.
type Position struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
}

// A Line is one line of a chain, without its ending. Blank lines are skipped.
type Line struct {
	Text []byte
	End  Position // just after the line
	// Number counts lines from the start of the file, or from the Position at
	// which reading began. It is 0 when reading backwards.
	Number int
	// Torn marks a last line without an ending. It is not a record: the writer
	// is in the middle of it, or was when it stopped.
	Torn bool
}

// Decode parses the line. An error names its place.
func (l Line) Decode() (*Record, error) {
	r, err := Decode(l.Text)
	if err != nil {
		return nil, fmt.Errorf("the line of %s that ends at byte %d %w", l.End.File, l.End.Offset, err)
	}
	return r, nil
}

// Framed reports whether the line starts and ends as a record of this Version
// does. It looks at nothing between, so it is far cheaper than Decode.
func (l Line) Framed() bool {
	_, _, signed := cutSignature(l.Text)
	return signed && bytes.HasPrefix(l.Text, []byte(recordStart))
}

// Records yields the records in order. It stops after an error.
func (c *Chain) Records() iter.Seq2[*Record, error] {
	type decoded struct {
		record *Record
		err    error
	}
	decode := func(l Line) (d decoded, keep bool) {
		d.record, d.err = l.Decode()
		return d, !l.Torn
	}
	return func(yield func(*Record, error) bool) {
		for d, err := range Map(c, Position{}, decode) {
			if err = errors.Join(err, d.err); !yield(d.record, err) || err != nil {
				return
			}
		}
	}
}

// Lines yields the lines that follow from, in order. It stops after an error.
func (c *Chain) Lines(from Position) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		for b, err := range c.blocks(from) {
			if err != nil {
				yield(Line{}, err)
				return
			}
			for line := range b.lines {
				if !yield(line, nil) {
					return
				}
			}
		}
	}
}

// Map is Lines with work done on each line on every core. It yields the results
// that work keeps, in the chain's order, and holds only a few blocks in memory.
func Map[T any](c *Chain, from Position, work func(Line) (result T, keep bool)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var queue []chan []T
		drain := func(leave int) bool {
			for ; len(queue) > leave; queue = queue[1:] {
				for _, result := range <-queue[0] {
					if !yield(result, nil) {
						return false
					}
				}
			}
			return true
		}
		for b, err := range c.blocks(from) {
			if err != nil {
				if drain(0) {
					yield(*new(T), err)
				}
				return
			}
			done := make(chan []T, 1)
			go func() {
				var results []T
				for line := range b.lines {
					if result, keep := work(line); keep {
						results = append(results, result)
					}
				}
				done <- results
			}()
			queue = append(queue, done)
			if !drain(2 * runtime.GOMAXPROCS(0)) {
				return
			}
		}
		drain(0)
	}
}

// Backward yields a store's lines from the last to the first. It stops after an error.
func (c *Chain) Backward() iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		for i, file := range slices.Backward(c.Files) {
			f, err := c.open(file.Name)
			if err != nil {
				yield(Line{}, err)
				return
			}
			more := backward(f, file, i == len(c.Files)-1, yield)
			f.Close()
			if !more {
				return
			}
		}
	}
}

func backward(f Reader, file File, last bool, yield func(Line, error) bool) bool {
	for end := file.Size; end > 0; {
		data, start, err := readBefore(f, end)
		if err != nil {
			yield(Line{}, fmt.Errorf("%s: %w", file.Name, err))
			return false
		}
		b := block{data: data, at: Position{file.Name, start}, live: last}
		for _, line := range slices.Backward(slices.Collect(b.lines)) {
			line.Number = 0
			if !yield(line, nil) {
				return false
			}
		}
		end = start
	}
	return true
}
