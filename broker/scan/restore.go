package scan

import (
	"bytes"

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
// wherever it appears, since the call will come back as history.
func (s *Session) Restore(jsonInput []byte) Restored {
	result := Restored{Input: jsonInput}
	var out []byte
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
		switch value, state := s.original(t); state {
		case live:
			out = rawjson.AppendEscaped(append(out, jsonInput[done:i]...), value)
			done = end
			result.Live++
		case withheld:
			result.Withheld++
		case unknown:
			result.Unknown++
		}
		i = end - 1
	}
	if result.Live > 0 {
		out = append(out, jsonInput[done:]...)
		result.Input = out
	}
	return result
}

type standing int

const (
	unknown standing = iota
	withheld
	live
)

// original returns the value behind a tag, if it may be restored.
func (s *Session) original(t tag) (string, standing) {
	s.memory.mu.Lock()
	o, known := s.memory.originals.get(t)
	s.memory.mu.Unlock()

	f := s.scanner.newFinder()
	defer f.release()
	var held bool
	s.search(f, func() {
		f.scanner, f.seen = nil, nil
		held = s.heldTags[t] || o.withheld || len(f.findAll([]byte(o.value))) > 0
	})
	if held {
		return "", withheld
	}
	if !known || o.ambiguous {
		return "", unknown
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.watch([]byte(o.value), o.kind, s.memory.requests.Load()+1, 1); !ok {
		return "", unknown
	}
	return o.value, live
}
