// Package ebpf loads the programs in bpf/ into a Linux kernel, tells them which
// process trees to report, and decodes what they see.
package ebpf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"syscall"
)

//go:generate bpf/build.sh

// Kind is what a process did.
type Kind uint16

// The kinds, numbered as in sensor.c.
const (
	Exec Kind = 1 + iota
	Read
	Write
	Rename
	Delete
	Connect
	TLSRead
	TLSWrite
	// Harness is the exec of a listed name by a process that is not watched.
	Harness
)

// A Tag says whose a process is. Its children inherit it.
type Tag struct {
	// Outer is the outermost watch around the process, and Inner the nearest.
	Outer, Inner uint32
	// User is whose process it is. While it runs as another, only its execs are reported.
	User uint32
	// Quiet is 1 for a process of which only the descendants are reported.
	Quiet uint32
}

// An Event is one thing that a process did. Its text is the process's choice.
type Event struct {
	Kind         Kind
	Outer, Inner uint32
	PID, User    int
	Program      string
	// Target is a file or an address. A path starts with "…" if its top is not known.
	Target string
	To     string // the new name
	Args   []string
	// Cut says that there were more arguments than Args. None is given in part.
	Cut   bool
	Errno syscall.Errno
	Size  int64
}

// An AbsentError says why this machine cannot run the programs, or some of them.
type AbsentError struct{ Cause, Fix string }

func (e *AbsentError) Error() string { return e.Cause }

// ErrFlushed is what Probes.Next returns once it has given every event that came
// before a Flush.
var ErrFlushed = errors.New("flushed")

// header is struct header.
type header struct {
	Size                    uint64
	Outer, Inner, PID, User uint32
	Kind, Error, Cut        uint16
	End                     [4]uint16
	Used                    uint16
	Program                 [16]byte
}

// decode reads one record of the ring. It reports false for one that is
// malformed, or is about nothing with a name, such as a pipe.
func decode(record []byte) (Event, bool) {
	var h header
	n, err := binary.Decode(record, binary.LittleEndian, &h)
	if err != nil {
		return Event{}, false
	}
	var fields [len(h.End)][]byte
	data, start := record[n:], 0
	for i, end := range h.End {
		if int(end) > len(data) {
			return Event{}, false
		}
		if int(end) > start {
			fields[i], start = data[start:end], int(end)
		}
	}
	e := Event{
		Kind: Kind(h.Kind), Outer: h.Outer, Inner: h.Inner, PID: int(h.PID), User: int(h.User),
		Program: terminated(h.Program[:]), Errno: syscall.Errno(h.Error),
	}
	switch e.Kind {
	case Exec, Harness:
		e.Target, e.Cut = filePath(fields[0], nil), h.Cut != 0
		// What follows the last zero is nothing, or an argument that was cut short.
		// Half of a secret would not be recognised, so it goes.
		args := strings.Split(string(fields[2]), "\x00")
		e.Args = args[:len(args)-1]
		return e, true
	case Read, Write, Delete:
		e.Target = filePath(fields[0], fields[1])
	case Rename:
		e.Target, e.To = filePath(fields[0], fields[1]), filePath(fields[2], fields[3])
	case Connect:
		e.Target = address(fields[0])
	case TLSRead, TLSWrite:
		e.Size = int64(min(h.Size, 1<<32))
		return e, true
	}
	return e, e.Target != ""
}

func terminated(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}

// filePath joins a walk from a leaf upwards and a name that is relative to it. It
// keeps "..", which only the file system could resolve.
func filePath(walk, name []byte) string {
	if bytes.HasPrefix(name, []byte("/")) {
		return string(name)
	}
	names := strings.FieldsFunc(string(walk), func(r rune) bool { return r == 0 })
	if len(names) == 0 && len(name) == 0 {
		return ""
	}
	if len(names) == 0 || names[len(names)-1] != "/" {
		names = append(names, "…")
	}
	slices.Reverse(names)
	base := path.Join(names...)
	if len(name) == 0 {
		return base
	}
	return strings.TrimSuffix(base, "/") + "/" + strings.TrimPrefix(string(name), "./")
}

// Linux's address families.
const (
	familyNone  = 0
	familyUnix  = 1
	familyIPv4  = 2
	familyIPv6  = 10
	familyVsock = 40
)

// address spells a sockaddr. Connecting to no family only disconnects.
func address(raw []byte) string {
	if len(raw) < 2 {
		return ""
	}
	ip := func(from, to int) string {
		addr, _ := netip.AddrFromSlice(raw[from:to])
		return netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(raw[2:])).String()
	}
	switch family := binary.LittleEndian.Uint16(raw); {
	case family == familyNone:
		return ""
	case family == familyIPv4 && len(raw) >= 8:
		return ip(4, 8)
	case family == familyIPv6 && len(raw) >= 24:
		return ip(8, 24)
	case family == familyVsock && len(raw) >= 12:
		return fmt.Sprintf("vsock:%d:%d", binary.LittleEndian.Uint32(raw[8:]), binary.LittleEndian.Uint32(raw[4:]))
	case family == familyUnix && len(raw) > 2 && raw[2] == 0:
		return "unix:@" + string(bytes.TrimRight(raw[3:], "\x00"))
	case family == familyUnix:
		return "unix:" + terminated(raw[2:])
	default:
		return fmt.Sprintf("family %d", family)
	}
}
