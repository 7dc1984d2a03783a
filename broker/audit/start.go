package audit

import (
	"bytes"
	"strconv"
	"time"
)

// A start is the members with which the journal begins every record, in their order.
type start struct {
	seq         uint64
	prev        Hash
	time, event []byte
}

// readStart reads no more of a line than its start, which is far cheaper than Decode.
func readStart(line []byte) (s start, ok bool) {
	rest, framed := bytes.CutPrefix(line, []byte(recordStart))
	seq, rest, _ := bytes.Cut(rest, []byte(`,"prev":"`))
	prev, rest, _ := bytes.Cut(rest, []byte(`","time":"`))
	s.time, rest, _ = bytes.Cut(rest, []byte(`","event":"`))
	s.event, _, ok = bytes.Cut(rest, []byte(`"`))
	if !framed || !ok || s.prev.UnmarshalText(prev) != nil {
		return s, false
	}
	var err error
	s.seq, err = strconv.ParseUint(string(seq), 10, 64)
	return s, err == nil && s.seq > 0
}

// when returns the zero Time if the record's cannot be read.
func (s *start) when() (t time.Time) {
	_ = t.UnmarshalText(s.time)
	return t
}
