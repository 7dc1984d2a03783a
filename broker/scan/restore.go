package scan

import (
	"bytes"
	"slices"

	"agentctl/broker/rawjson"
)

// Restored is a tool call's input with its placeholders sent home.
type Restored struct {
	// Input has the live placeholders replaced, and the others as they were.
	Input []byte
	// Live counts the placeholders of values that this run's requests carried.
	Live int
	// Withheld counts those of values that only the broker has.
	Withheld int
	// Unknown counts the rest: from another run, forgotten, or made up.
	Unknown int
}

// Restore puts back the values that the Session redacted, escaped for the JSON
// strings that they stand in. From then on the session masks each of them
// wherever it appears, since the call will come back as history. A weak guess is
// spared that, if the call puts it where it will be found again anyway.
func (s *Session) Restore(jsonInput []byte) Restored {
	result := Restored{Input: jsonInput}
	var out []byte
	places := map[hit]string{}
	done := 0
	for i := 0; ; i++ {
		n := bytes.IndexAny(jsonInput[i:], `[\`)
		if n < 0 {
			break
		}
		i += n
		t, end, ok := readPlaceholder(jsonInput, i)
		if !ok {
			continue
		}
		switch o, state := s.original(t); state {
		case live:
			out = append(out, jsonInput[done:i]...)
			start := len(out)
			out, done = rawjson.AppendEscaped(out, o.value), end
			places[hit{start: start, end: len(out), kind: o.kind}] = o.value
			result.Live++
		case withheld:
			result.Withheld++
		case unknown:
			result.Unknown++
		}
		i = end - 1
	}
	if result.Live > 0 {
		result.Input = slices.Concat(out, jsonInput[done:])
		if !s.watchRestored(result.Input, places) {
			return Restored{Input: jsonInput, Withheld: result.Withheld, Unknown: result.Unknown + result.Live}
		}
	}
	return result
}

// watchRestored sees to it that the values at the given places of a call are
// masked when it comes back. It reports whether there was room.
func (s *Session) watchRestored(call []byte, values map[hit]string) bool {
	f := s.scanner.newFinder()
	defer f.release()
	s.search(f, func() {
		for _, h := range f.findAll(call) {
			place := hit{start: h.start, end: h.end, kind: h.kind}
			if (h.rank <= rankName && h.rank >= rankContext && !h.spreads) || !isDistinctive([]byte(values[place])) {
				delete(values, place)
			}
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	for place, value := range values {
		if _, ok := s.watch([]byte(value), place.kind, s.memory.requests.Load()+1, 1); !ok {
			return false
		}
	}
	return true
}

type standing int

const (
	unknown standing = iota
	withheld
	live
)

// original returns the value behind a tag, if it may be restored.
func (s *Session) original(t tag) (original, standing) {
	s.memory.mu.Lock()
	o, known := s.memory.originals.get(t)
	s.memory.mu.Unlock()

	f := s.scanner.newFinder()
	defer f.release()
	var held bool
	s.search(f, func() {
		f.scanner, f.exact = nil, exact{held: f.held}
		held = s.heldTags[t] || o.withheld || len(f.findAll([]byte(o.value))) > 0
	})
	if held {
		return o, withheld
	}
	if !known || o.ambiguous {
		return o, unknown
	}
	return o, live
}
