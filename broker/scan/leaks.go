package scan

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"

	"agentctl/broker/action"
)

// MaxIssuedValues bounds the secrets that a session remembers servers to have issued.
const MaxIssuedValues = 1 << 14

// trust holds digests of the values that are no leak towards some host.
type trust struct {
	mu     sync.Mutex
	given  map[entrusted]bool // for any host; as many as the user named
	issued recent[entrusted, bool]
}

type entrusted struct {
	host   string
	digest uint64
}

func (s *Session) entrusted(host string, value []byte) entrusted {
	return entrusted{host, maphash.String(s.memory.seed, plainText(value))}
}

// Trust says that value, and any secret within it, is no leak towards host, or
// towards any host if that is "".
func (s *Session) Trust(host, value string) {
	s.addTrust(host, []byte(value))
	s.TrustFound(host, []byte(value))
}

// TrustFound trusts, towards host, each secret in text that host has sent.
func (s *Session) TrustFound(host string, text []byte) {
	f := s.scanner.newFinder()
	defer f.release()
	s.search(f, func() { f.find(text, 0, len(text)) })
	for _, h := range f.hits {
		s.addTrust(host, text[h.start:h.end])
	}
}

func (s *Session) addTrust(host string, value []byte) {
	t := &s.trust
	t.mu.Lock()
	defer t.mu.Unlock()
	if host == "" {
		t.given[s.entrusted(host, value)] = true
	} else {
		t.issued.put(s.entrusted(host, value), true, 1)
	}
}

func (s *Session) trusts(host string, value []byte) bool {
	c := s.entrusted(host, value)
	t := &s.trust
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.issued.get(c); ok {
		t.issued.put(c, true, 1)
		return true
	}
	return t.given[entrusted{digest: c.digest}]
}

// untrusted counts the hits that reach into text[from:to] and that host is not trusted with.
func (s *Session) untrusted(host string, text []byte, hits []hit, from, to int) []action.Finding {
	return tally(nil, slices.DeleteFunc(hits, func(h hit) bool {
		value := text[h.start:h.end]
		if from == to || h.end <= from || h.start >= to || s.trusts(host, value) {
			return true
		}
		// Basic authentication carries its secret as either half, beside a plain name.
		user, password, ok := splitBasic(value)
		switch {
		case !ok:
			return false
		case s.trusts(host, password) && s.isHarmless(host, user):
			return true
		}
		return s.trusts(host, user) && !isPassword(password) && s.isHarmless(host, password)
	}))
}

func (s *Session) isHarmless(host string, text []byte) bool { return len(s.Leaks(host, text)) == 0 }

// Leaks returns the secrets in text that host is not trusted with. It sees through
// percent-encoding, so a URL or a form is given as it is sent.
func (s *Session) Leaks(host string, text []byte) []action.Finding {
	findings, _ := s.leaksWithin(host, text, 0, len(text), true)
	return findings
}

// leaksWithin returns the leaks that start in text[from:to]. Unless text is
// complete, to is first moved back before any secret that may be cut off.
func (s *Session) leaksWithin(host string, text []byte, from, to int, complete bool) ([]action.Finding, int) {
	f := s.scanner.newFinder()
	defer f.release()
	var hits []hit
	s.search(f, func() { hits = f.findAll(text) })
	if !complete {
		to = min(to, f.open)
		for _, h := range slices.Backward(hits) {
			// A key is not whole before its END line.
			open := h.kind == privateKey && text[h.end-1] != '-' && len(text)-h.end < keyLineReach
			if (open || h.end > to) && len(text)-h.start <= 2*MaxSecret {
				to = min(to, h.start)
			}
		}
		to = max(from, to)
	}
	findings := s.untrusted(host, text, hits, from, to)
	if findings != nil || bytes.IndexByte(text[from:], '%') < 0 {
		return findings, to
	}
	decoded := appendPercentDecoded(make([]byte, 0, len(text)), text[:from])
	decodedFrom := len(decoded)
	decoded = appendPercentDecoded(decoded, text[from:to])
	decodedTo := len(decoded)
	decoded = appendPercentDecoded(decoded, text[to:])
	s.search(f, func() { hits = f.findAll(decoded) })
	return s.untrusted(host, decoded, hits, decodedFrom, decodedTo), to
}

// appendPercentDecoded is url.PathUnescape for text in which a "%" may also stand for itself.
func appendPercentDecoded(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '%')
		if i < 0 {
			return append(dst, text...)
		}
		dst, i = plainChar(append(dst, text[:i]...), text, i)
		text = text[i:]
	}
}
