package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

const (
	turnSize    = 4 << 10        // one tool call and its result, as JSON, roughly
	excerptSize = turnSize - 400 // the escaped text in a turn
	longestLine = 256            // longer lines are dealt out in pieces
)

// corpus deals out turns. It cycles through a text, and numbers each turn, so
// that no two turns are equal within a run or between runs.
type corpus struct {
	excerpts [][]byte // JSON-escaped, without quotes
	next     atomic.Int64
}

func loadCorpus(path string) (*corpus, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var escaped bytes.Buffer
	enc := json.NewEncoder(&escaped)
	enc.SetEscapeHTML(false) // as JavaScript and Python clients do
	c := new(corpus)
	c.next.Store(time.Now().UnixMicro() % 1e10)
	var excerpt []byte
	start := 0
	for i, r := range string(text) {
		if r != '\n' && i-start < longestLine {
			continue
		}
		escaped.Reset()
		_ = enc.Encode(string(text[start:i]))
		excerpt, start = append(excerpt, escaped.Bytes()[1:escaped.Len()-2]...), i
		if len(excerpt) >= excerptSize {
			c.excerpts, excerpt = append(c.excerpts, excerpt), nil
		}
	}
	if len(c.excerpts) == 0 {
		return nil, fmt.Errorf("%s holds too little text", path)
	}
	return c, nil
}

// conversation is a request that can grow by one turn at a time.
type conversation struct {
	corpus *corpus
	format *format
	open   []byte // the JSON so far, not yet closed
	stream bool
}

// restart begins a new conversation of about size bytes.
func (c *conversation) restart(size int) {
	c.open = fmt.Appendf(c.open[:0], c.format.open, c.stream)
	for c.addTurn(); len(c.open)+turnSize/2 < size; {
		c.addTurn()
	}
}

// addTurn adds a call that reads a file, and its result.
func (c *conversation) addTurn() {
	n := c.corpus.next.Add(1)
	c.open = fmt.Appendf(c.open, c.format.turn, n, c.corpus.excerpts[n%int64(len(c.corpus.excerpts))])
}

// body returns the closed JSON, valid until the conversation next changes.
func (c *conversation) body() []byte {
	closed := fmt.Appendf(c.open, c.format.end, endMarker)
	c.open = closed[:len(c.open)]
	return closed
}
