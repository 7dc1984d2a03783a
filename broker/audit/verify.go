package audit

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
)

// MaxProblems is how many problems a Result lists. The rest are counted.
const MaxProblems = 20

const outsideHead = "an outside head"

// Options says what a chain is verified against.
type Options struct {
	// Key is the key that the auditor trusts. Without one, a store is checked
	// against its own key file; an export has none.
	Key ed25519.PublicKey
	// Heads are signed heads that were kept out of the writer's reach. The chain
	// must hold the record that each one names, which exposes a chain that was
	// rolled back, or rewritten with the private key.
	Heads []Head
	// Signatures has each record's own checked, although the links and the head prove it.
	Signatures bool
	// Visit, if set, gets each record that decodes, sound or not, in order.
	Visit func(*Record)
	// Progress, if set, is told now and then how many bytes have been checked.
	Progress func(done, total int64)
}

// A Result is what Verify found.
type Result struct {
	Verified bool   `json:"verified"`
	Records  uint64 `json:"records"`
	// First is the first record's number. It is more than 1 in a range, and after a prune.
	First uint64 `json:"first,omitzero"`
	Range *Range `json:"range,omitzero"`
	// Pruned is the newest statement that earlier records were dropped.
	Pruned *Pruned `json:"pruned,omitzero"`
	Key    string  `json:"key,omitzero"` // the Fingerprint of the key that was used
	// Head is the last record that the chain's own head covers. The removal of
	// any later ones could not have been seen.
	Head uint64 `json:"head"`
	// OutsideHeads leaves out those for records that a range or a pruned chain does not hold.
	OutsideHeads int `json:"outside_heads"`
	// Recoveries counts the times that the writer resumed after a crash or a failed write.
	Recoveries   int       `json:"recoveries"`
	Problems     []Problem `json:"problems"`
	MoreProblems int       `json:"more_problems,omitzero"`
}

// A Problem is one reason not to trust a chain, and its place.
type Problem struct {
	File string `json:"file,omitzero"`
	Line int    `json:"line,omitzero"`
	Seq  uint64 `json:"seq,omitzero"` // the first record in doubt
	Text string `json:"problem"`
}

func (p Problem) String() string {
	if p.File == "" {
		return p.Text
	}
	return fmt.Sprintf("%s line %d: %s", p.File, p.Line, p.Text)
}

// Verify checks every record's number and link, and that the chain reaches its signed
// head. That proves all that the head covers, so each record's own signature is checked
// only past the head, on request, or to find the place of a fault. It uses every core,
// and the same memory for a chain of any length. What cannot be read is a problem like
// any other.
func (c *Chain) Verify(o Options) Result {
	c.awaitHead()
	result := c.verify(o)
	if !result.Verified && !o.Signatures {
		o.Signatures, o.Visit = true, nil
		if placed := c.verify(o); !placed.Verified {
			return placed
		}
	}
	return result
}

func (c *Chain) verify(o Options) Result {
	v := verifier{key: o.Key, result: Result{OutsideHeads: len(o.Heads)}}
	if v.trustKey(c) {
		v.trustHeads(c, o.Heads)
		v.walk(c, o)
		v.checkStart()
	}
	v.result.Verified = len(v.result.Problems) == 0
	return v.result
}

type verifier struct {
	key    ed25519.PublicKey
	result Result

	anchors []anchor // heads whose record is yet to come, in order
	first   Line
	last    checked // the line before; if it was at fault, nothing is expected of the next
	highest uint64
}

type anchor struct {
	Head
	name string
}

// A link is what the chain's order depends on in a record.
type link struct {
	Version int     `json:"v"`
	Seq     uint64  `json:"seq"`
	Prev    Hash    `json:"prev"`
	Event   Event   `json:"event"`
	Damaged bool    `json:"damaged"`
	Pruned  *Pruned `json:"pruned"`
}

// checked is what can be learnt from one line alone.
type checked struct {
	link
	line   Line
	hash   Hash
	record *Record
	fault  error
}

func (v *verifier) problem(at Line, seq uint64, format string, args ...any) {
	if len(v.result.Problems) == MaxProblems {
		v.result.MoreProblems++
		return
	}
	v.result.Problems = append(v.result.Problems, Problem{at.End.File, at.Number, seq, fmt.Sprintf(format, args...)})
}

func (v *verifier) trustKey(c *Chain) bool {
	if v.key == nil {
		var err error
		if v.key, err = ParseKey(c.Key); err != nil {
			v.problem(Line{}, 0, "the chain's public key is missing or damaged")
			return false
		}
	}
	v.result.Key = Fingerprint(v.key)
	return true
}

func (v *verifier) trustHeads(c *Chain, outside []Head) {
	switch head, err := ParseHead(c.Head); {
	case len(c.Head) == 0 && c.export:
		v.problem(Line{End: Position{File: c.Files[0].Name}, Number: 1}, 0,
			"the signed head is missing, so records may have been cut from the end")
	case len(c.Head) == 0:
		v.problem(Line{}, 0, "the signed head (audit.head) is missing, so records may have been cut from the end")
	case err != nil:
		v.problem(c.afterHead, 0, "the chain's head %v", err)
	case head.Range != nil && !c.export:
		v.problem(Line{}, 0, "the chain's head is that of an export, so records may have been cut from either end")
	case v.anchor(c.afterHead, head, "the signed head"):
		v.result.Head, v.result.Range = head.Seq, head.Range
	}
	for _, head := range outside {
		if v.result.Range != nil && head.Seq > v.result.Head {
			v.result.OutsideHeads--
			continue
		}
		v.anchor(Line{}, head, outsideHead)
	}
	slices.SortStableFunc(v.anchors, func(a, b anchor) int { return cmp.Compare(a.Seq, b.Seq) })
}

func (v *verifier) anchor(at Line, head Head, name string) bool {
	err := Authentic(v.key, head.Line)
	switch {
	case err != nil && head.Key != v.result.Key:
		v.problem(at, head.Seq, "%s names the key %.32q, not %s: this is the wrong key, or the chain was replaced", name,
			head.Key, v.result.Key)
	case err != nil:
		v.problem(at, head.Seq, "%s for record %d %v", name, head.Seq, err)
	case head.Seq > 0:
		v.anchors = append(v.anchors, anchor{head, name})
	}
	return err == nil
}

func (v *verifier) walk(c *Chain, o Options) {
	var total int64
	before := map[string]int64{}
	for _, file := range c.Files {
		before[file.Name] = total
		total += file.Size
	}
	proved := v.result.Head
	if o.Signatures {
		proved = 0
	}
	check := func(line Line) (checked, bool) { return checkLine(v.key, line, proved, o.Visit != nil), !line.Torn }
	for this, err := range Map(c, Position{}, check) {
		if err != nil {
			v.problem(Line{}, v.highest+1, "cannot read on after record %d: %v", v.highest, err)
			return
		}
		if v.result.Records == 0 && this.fault == nil {
			v.begin(this)
		}
		v.follow(this)
		if this.record != nil {
			o.Visit(this.record)
		}
		v.result.Records++
		if o.Progress != nil && v.result.Records%1024 == 0 {
			o.Progress(before[this.line.End.File]+this.line.End.Offset, total)
		}
	}
	if len(v.anchors) == 0 {
		return
	}
	switch end := v.anchors[len(v.anchors)-1]; v.result.Records {
	case 0:
		v.problem(c.afterHead, 1, "the log is empty, but %s covers %s", end.name, span(1, end.Seq))
	default:
		v.problem(v.last.line, v.highest+1, "the log is cut short after record %d: %s covers %s too", v.highest, end.name,
			span(v.highest+1, end.Seq))
	}
}

// begin takes the first record as the start. checkStart says later whether it may be.
func (v *verifier) begin(first checked) {
	v.first, v.result.First, v.highest = first.line, first.Seq, first.Seq-1
	if first.Seq == 1 {
		return
	}
	v.last.Seq, v.last.hash = first.Seq-1, first.Prev
	for ; len(v.anchors) > 0 && v.anchors[0].Seq < first.Seq; v.anchors = v.anchors[1:] {
		switch a := v.anchors[0]; {
		case a.Seq == first.Seq-1 && a.Hash != first.Prev:
			v.problem(first.line, first.Seq, "record %d does not link to the one that %s names", first.Seq, a.name)
		case a.Seq < first.Seq-1 && a.name == outsideHead:
			v.result.OutsideHeads--
		}
	}
}

// checkStart requires a signed reason for a chain that does not start at record 1.
func (v *verifier) checkStart() {
	want, first := uint64(1), v.result.First
	switch r := &v.result; {
	case r.Range != nil:
		want = r.Range.First
	case r.Pruned != nil: // a crash may have left some of what was to go
		want = min(first, r.Pruned.Through+1)
	}
	later := v.result.Problems
	v.result.Problems = nil
	switch {
	case first > want:
		v.problem(v.first, want, "%s should come before record %d: removed, or out of order "+
			"(only agentctl audit prune may drop the oldest)", span(want, first-1), first)
	case first != 0 && first < want:
		v.problem(v.first, first, "record %d is from before the range that the head covers", first)
	case v.result.Range != nil && v.highest > v.result.Head:
		later = append(later, Problem{Seq: v.result.Head + 1, Text: "there are records after the range that the head covers"})
	}
	v.result.Problems = append(v.result.Problems, later...)
}

// checkLine leaves out the signature of a record whose number is at most proved.
func checkLine(key ed25519.PublicKey, line Line, proved uint64, decode bool) checked {
	c := checked{line: line, hash: Sum(line.Text)}
	s, ok := readStart(line.Text)
	linked := ok && s.seq <= proved
	if !linked {
		c.fault = Authentic(key, line.Text)
	}
	switch event := Event(s.event); {
	case linked && event != EventRecovery && event != EventPrune: // no other has more of a link
		c.link = link{Version: Version, Seq: s.seq, Prev: s.prev}
	case json.Unmarshal(line.Text, &c.link) != nil || c.Seq == 0:
		c.link, c.fault = link{}, errNotRecord
	}
	c.fault = cmp.Or(c.fault, checkVersion(c.Version))
	if decode && c.Seq != 0 {
		var err error
		c.record, err = Decode(line.Text)
		c.fault = cmp.Or(c.fault, err)
	}
	return c
}

// follow checks one line against those before it.
func (v *verifier) follow(this checked) {
	want, at := v.highest+1, this.line
	switch {
	case errors.Is(this.fault, errNotRecord):
		v.problem(at, want, "where record %d belongs, the line %v", want, this.fault)
	case this.fault != nil:
		v.problem(at, want, "record %d %v", want, this.fault)
	case v.last.fault != nil:
	case this.Seq > want:
		v.problem(at, want, "%s should come before record %d: removed, or out of order", span(want, this.Seq-1), this.Seq)
	case this.Seq < want:
		v.problem(at, this.Seq, "record %d is out of order or repeated: it follows record %d", this.Seq, v.last.Seq)
	case this.Prev != v.last.hash && v.last.Seq == this.Seq-1:
		v.problem(at, this.Seq, "record %d does not link to the record before it", this.Seq)
	}
	switch {
	case this.fault != nil:
		v.highest = want // its own number cannot be believed
	case v.last.fault != nil:
		v.highest = this.Seq
	default:
		v.highest = max(v.highest, this.Seq)
	}
	if this.fault == nil && this.Damaged {
		record, _ := Decode(at.Text)
		v.problem(at, this.Seq, "record %d reports damage: %s", this.Seq, cmp.Or(record, new(Record)).Note)
	} else if this.Event == EventRecovery {
		v.result.Recoveries++
	}
	for ; len(v.anchors) > 0 && v.anchors[0].Seq <= v.highest; v.anchors = v.anchors[1:] {
		if a := v.anchors[0]; this.fault == nil && a.Seq == this.Seq && a.Hash != this.hash {
			v.problem(at, this.Seq, "record %d is not the one that %s names: the chain was rewritten at or before it",
				this.Seq, a.name)
		}
	}
	if this.fault == nil && this.Pruned != nil {
		v.result.Pruned = this.Pruned
	}
	v.last = this
}

func span(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("record %d", first)
	}
	return fmt.Sprintf("records %d to %d", first, last)
}
