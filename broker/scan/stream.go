package scan

import (
	"bytes"
	"errors"
	"io"
	"runtime/debug"

	"agentctl/broker/action"
)

// A window slides over a stream, and hands out each stretch with its hits once
// no further input can change them.
//
//	buf:  [ context | pending | unsearched ]
//	                ^done     ^searched
//
// A position is searched when MaxSecret bytes after it have been read. It is
// handed out MaxSecret bytes later still, since a hit may start that far before
// its trigger.
type window struct {
	source         source
	finder         *finder
	buf            []byte
	done, searched int
	ready          []hit
	ended          bool
}

// next returns a stretch, perhaps empty, with its disjoint hits. Both are good
// until the next call. After the last stretch it returns io.EOF.
func (w *window) next() ([]byte, []hit, error) {
	if w.ended {
		return nil, nil, io.EOF
	}
	f := w.finder
	drop := max(0, w.searched-MaxSecret-escapeReach)
	w.done, w.searched = w.done-drop, w.searched-drop
	shift(f.hits, drop)
	tables := f.tables
	buf, paused, err := w.source.advance(drop)
	w.buf, w.ended = buf, errors.Is(err, io.EOF)
	if err != nil && !w.ended {
		return nil, nil, err
	}
	f.text, f.tables, f.unfinished = buf, nil, !w.ended
	for _, t := range tables {
		t.next -= drop
		if t.next >= 0 {
			f.readRows(t)
		}
	}
	settled := w.search(paused)
	sortHits(f.hits)
	count := 0
	for count < len(f.hits) && f.hits[count].start < settled {
		count++
	}
	w.ready = separate(append(w.ready[:0], f.hits[:count]...), w.done)
	f.hits = f.hits[:copy(f.hits, f.hits[count:])]
	start := w.done
	w.done = max(w.done, settled)
	if len(w.ready) > 0 {
		w.done = max(w.done, w.ready[len(w.ready)-1].end)
	}
	shift(w.ready, start)
	return w.buf[start:w.done], w.ready, nil
}

// search finds what it can, and returns the position before which every hit is known.
func (w *window) search(paused bool) (settled int) {
	f := w.finder
	if w.ended {
		f.find(w.buf, w.searched, len(w.buf))
		return len(w.buf)
	}
	if limit := len(w.buf) - MaxSecret; limit > w.searched {
		f.find(w.buf, w.searched, limit)
		w.searched = limit
	}
	if !paused {
		return w.searched - MaxSecret - escapeReach
	}
	// A person may be waiting for these lines.
	from := max(w.done, w.searched)
	if line := from + bytes.LastIndexByte(w.buf[from:], '\n') + 1; line > from && isQuiet(w.buf[:line]) {
		f.find(w.buf[:line], w.searched, line)
		w.searched = max(w.searched, line-quietReach)
		return line
	}
	return w.searched - MaxSecret - escapeReach
}

// quietReach is more than a name reaches forward, or a key's next line.
const quietReach = max(nameReach, maxHeaders+2*minKeyLine)

// isQuiet reports whether no hit in text, which ends a line, depends on what
// follows. Only a private key's can, or a record's that a later field marks, so
// it looks for any sign of those, and for escapes, which stretch distances.
func isQuiet(text []byte) bool {
	last := text[max(0, len(text)-quietReach):]
	run := 0
	for _, c := range last {
		run++
		if !base64Chars[c] {
			run = 0
		}
		if run >= minKeyLine || c == '\\' {
			return false
		}
	}
	openRecord := last[bytes.LastIndexByte(last, '}')+1:]
	return !bytes.Contains(last, []byte("PRIVATE KEY")) && !bytes.Contains(last, []byte("Private-")) &&
		!bytes.Contains(openRecord, []byte(`"value"`)) && !bytes.Contains(openRecord, []byte(" default "))
}

func shift(hits []hit, by int) {
	for i := range hits {
		hits[i].start -= by
		hits[i].end -= by
	}
}

// Copy writes src to dst with each secret replaced by its placeholder. It uses
// constant memory, and gives what Mask would, however src is cut into reads.
func (s *Session) Copy(dst io.Writer, src io.Reader) (findings []action.Finding, err error) {
	f := s.scanner.newFinder()
	defer f.release()
	s.search(f, func() { findings, err = f.copy(dst, src) })
	return findings, err
}

func (f *finder) copy(dst io.Writer, src io.Reader) (findings []action.Finding, err error) {
	w := window{source: newSource(src), finder: f}
	defer w.source.close()
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		failure := recover()
		if _, isFault := failure.(interface{ Addr() uintptr }); isFault {
			err = errors.New("the file shrank while it was being read")
		} else if failure != nil {
			panic(failure)
		}
	}()
	var out []byte
	for {
		text, hits, err := w.next()
		if errors.Is(err, io.EOF) {
			return findings, nil
		} else if err != nil {
			return findings, err
		}
		if len(hits) > 0 {
			out = w.finder.replace(out[:0], text, hits, nil)
			text, findings = out, tally(findings, hits)
		}
		if len(text) > 0 {
			if _, err := dst.Write(text); err != nil {
				return findings, err
			}
		}
	}
}

// A pullReader serves the stretches that a function produces.
type pullReader struct {
	pull func() ([]byte, error)
	rest []byte
	err  error
}

func (r *pullReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		r.rest, r.err = r.pull()
	}
	if len(r.rest) == 0 {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
