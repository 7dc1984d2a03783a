// Package gitwire reads as much of git's protocol as a decision needs: where a
// remote is, and which refs a push would change. See gitprotocol-pack(5).
package gitwire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"agentctl/broker/action"
)

// The two services that a git server offers.
const (
	UploadPack  = "git-upload-pack"
	ReceivePack = "git-receive-pack"
)

const (
	// MaxRefs is how many refs one push may change.
	MaxRefs = 10_000
	// maxStart bounds all that comes before a push's pack.
	maxStart = 4 << 20

	hexDigits = "0123456789abcdefABCDEF"
)

var errTooLong = fmt.Errorf("a push may change at most %d refs, named in at most %d MiB", MaxRefs, maxStart>>20)

// A Change is what a push asks for one ref. Old and New are object IDs, and all
// zeros for a ref that does not exist.
type Change struct{ Old, New, Ref string }

// Verb is create, update or delete.
func (c Change) Verb() string {
	switch {
	case strings.Trim(c.New, "0") == "":
		return "delete"
	case strings.Trim(c.Old, "0") == "":
		return "create"
	}
	return "update"
}

// A Push is what a client sends before its pack. One with no Changes does nothing.
type Push struct {
	Changes []Change
	// Start is every byte that was read, to be sent on as it is.
	Start []byte

	capabilities []string
}

// ReadPush reads a push's list of changes, and nothing after it. It refuses
// whatever a server might read otherwise.
func ReadPush(r io.Reader) (*Push, error) {
	var start bytes.Buffer
	lines, p := pktline.NewScanner(io.TeeReader(io.LimitReader(r, maxStart), &start)), new(Push)
	for lines.Scan() {
		if len(lines.Bytes()) == 0 { // the flush that ends the list
			p.Start = start.Bytes()
			return p, nil
		}
		line, offered, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		if len(p.capabilities) == 0 {
			p.capabilities = strings.Fields(offered)
		}
		var err error
		switch {
		case strings.HasPrefix(line, "shallow "):
		case line == "push-cert":
			err = p.readCertificate(lines)
		default:
			err = p.add(line)
		}
		if err != nil {
			return nil, err
		}
	}
	if start.Len() == maxStart {
		return nil, errTooLong
	}
	return nil, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

// readCertificate reads a signed push. A server joins its packets before it looks
// for lines, and every line that has the shape of a change counts as one here.
func (p *Push) readCertificate(lines *pktline.Scanner) error {
	var text strings.Builder
	for lines.Scan() && string(lines.Bytes()) != "push-cert-end\n" {
		if len(lines.Bytes()) == 0 || bytes.IndexByte(lines.Bytes(), 0) >= 0 {
			return errors.New("the push's certificate breaks off")
		}
		text.Write(lines.Bytes())
	}
	for line := range strings.SplitSeq(text.String(), "\n") {
		first, _, _ := strings.Cut(line, " ")
		if !isObjectID(first) {
			continue
		}
		if err := p.add(line); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (p *Push) add(line string) error {
	words := strings.Split(line, " ")
	switch {
	case len(words) != 3, !isObjectID(words[0]), !isObjectID(words[1]):
		return fmt.Errorf("%.100q is not a change to a ref", line)
	case !IsRef(words[2]):
		return fmt.Errorf("%.100q is not the full name of a ref", words[2])
	case len(p.Changes) == MaxRefs:
		return errTooLong
	}
	p.Changes = append(p.Changes, Change{Old: words[0], New: words[1], Ref: words[2]})
	return nil
}

func isObjectID(s string) bool {
	const sha1, sha256 = 40, 64
	return (len(s) == sha1 || len(s) == sha256) && strings.Trim(s, hexDigits) == ""
}

// IsRef reports whether name is a full ref that has no other reading, as a path or as a pattern.
func IsRef(name string) bool {
	special := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	unplain := func(segment string) bool { return segment == "" || segment[0] == '.' }
	return strings.HasPrefix(name, "refs/") && !strings.ContainsFunc(name, special) &&
		!slices.ContainsFunc(strings.Split(name, "/"), unplain)
}

// String lists the changes, a line for each, as a question and a record show them.
func (p *Push) String() string {
	lines := make([]string, len(p.Changes))
	for i, c := range p.Changes {
		lines[i] = fmt.Sprintf("%s %s %.12s..%.12s", c.Verb(), c.Ref, c.Old, c.New)
	}
	return strings.Join(lines, "\n")
}

// Parts returns a part for each change, made from that of the request that
// carries the push. remote is what the workspace calls the repository, if anything.
func (p *Push) Parts(request action.Part, remote string) []action.Part {
	parts := make([]action.Part, len(p.Changes))
	for i, c := range p.Changes {
		part, options := request, ""
		part.Ref, part.Marks = c.Ref, append(slices.Clone(request.Marks), action.ChangesRemote)
		if c.Verb() == "delete" {
			part.Marks, options = append(part.Marks, action.DiscardsWork), "--delete "
		}
		// The command that would make this change alone, so that a rule about `git push` holds whoever pushes.
		part.Command = "git push " + options + cmp.Or(remote, request.Repository) + " " + action.ShortRef(c.Ref)
		part.Evidence = cmp.Or(request.Evidence, c.Verb()+" "+c.Ref+" in "+request.Repository)
		parts[i] = part
	}
	return parts
}

// Refusal is a server's report that it rejected every change, or nil if the
// client has asked for no report.
func (p *Push) Refusal(reason string) []byte {
	asked := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(p.capabilities, name) })
	}
	if !asked("report-status", "report-status-v2") {
		return nil
	}
	// Writes to a buffer fail only for a line that is too long, and these are cut short.
	var report, banded bytes.Buffer
	lines, band := pktline.NewEncoder(&report), pktline.NewEncoder(&banded)
	_ = lines.EncodeString("unpack ok\n")
	for _, c := range p.Changes {
		_ = lines.Encodef("ng %.4096s %.2048s\n", c.Ref, strings.Join(strings.Fields(reason), " "))
	}
	_ = lines.Flush()
	if !asked("side-band", "side-band-64k") {
		return report.Bytes()
	}
	const narrowestBand = 995
	for piece := range slices.Chunk(report.Bytes(), narrowestBand) {
		_ = band.Encode(append([]byte{1}, piece...))
	}
	_ = band.Flush()
	return banded.Bytes()
}

// MayBeginPush reports whether a client's first bytes are, or could be the start of, a
// request to git's own daemon for a push.
func MayBeginPush(first []byte) bool {
	const sizeDigits = 4
	size, rest := first[:min(len(first), sizeDigits)], string(first[min(len(first), sizeDigits):])
	if len(size) == 0 || len(bytes.Trim(size, hexDigits)) > 0 {
		return false
	}
	return strings.HasPrefix(rest, ReceivePack) || strings.HasPrefix(ReceivePack, rest)
}
