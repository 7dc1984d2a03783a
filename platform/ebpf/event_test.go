package ebpf

import (
	"encoding/binary"
	"reflect"
	"strings"
	"syscall"
	"testing"
)

// record lays out an event as sensor.c does.
func record(h header, fields ...string) []byte {
	var data []byte
	for i, field := range fields {
		data = append(data, field...)
		h.End[i] = uint16(len(data))
	}
	head, _ := binary.Append(nil, binary.LittleEndian, h)
	return append(head, data...)
}

const project = "project\x00home\x00/\x00"

func TestEventsDecode(t *testing.T) {
	kind := func(k Kind) header { return header{Kind: uint16(k)} }
	for name, c := range map[string]struct {
		record []byte
		want   Event
	}{
		"whose it is": {
			record(header{Kind: uint16(Read), Outer: 1, Inner: 2, PID: 3, User: 4, Program: [16]byte{'c', 'a', 't'}}, "a b\x00"+project),
			Event{Kind: Read, Outer: 1, Inner: 2, PID: 3, User: 4, Program: "cat", Target: "/home/project/a b"},
		},
		"the root":        {record(kind(Read), "/\x00"), Event{Kind: Read, Target: "/"}},
		"a path too deep": {record(kind(Write), "c\x00b\x00"), Event{Kind: Write, Target: "…/b/c"}},
		"a refusal": {
			record(header{Kind: uint16(Write), Error: 13}, project, "/etc/hosts"), Event{Kind: Write, Target: "/etc/hosts", Errno: syscall.EACCES},
		},
		"a name with dots": {record(kind(Delete), project, "./link/../x"), Event{Kind: Delete, Target: "/home/project/link/../x"}},
		"a rename":         {record(kind(Rename), project, "a", "/\x00", "b"), Event{Kind: Rename, Target: "/home/project/a", To: "/b"}},
		"an exec":          {record(kind(Exec), "sh\x00/\x00", "", "sh\x00\x00a b\x00"), Event{Kind: Exec, Target: "/sh", Args: []string{"sh", "", "a b"}}},
		"half an argument": {
			record(header{Kind: uint16(Exec), Cut: 1}, "sh\x00/\x00", "", "sh\x00half-of-a-secr"), Event{Kind: Exec, Target: "/sh", Args: []string{"sh"}, Cut: true},
		},
		"IPv4":     {record(kind(Connect), "\x02\x00\x01\xbb\xc0\x00\x02\x01"), Event{Kind: Connect, Target: "192.0.2.1:443"}},
		"IPv6":     {record(kind(Connect), "\x0a\x00\x00\x50"+strings.Repeat("\x00", 19)+"\x01"), Event{Kind: Connect, Target: "[::1]:80"}},
		"a socket": {record(kind(Connect), "\x01\x00/run/x\x00junk"), Event{Kind: Connect, Target: "unix:/run/x"}},
		"abstract": {record(kind(Connect), "\x01\x00\x00bus\x00\x00"), Event{Kind: Connect, Target: "unix:@bus"}},
		"vsock":    {record(kind(Connect), "\x28\x00\x00\x00\x07\x00\x00\x00\x02\x00\x00\x00"), Event{Kind: Connect, Target: "vsock:2:7"}},
		"TLS":      {record(header{Kind: uint16(TLSWrite), Size: 77}), Event{Kind: TLSWrite, Size: 77}},
	} {
		if got, ok := decode(c.record); !ok || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v (%v), want %+v", name, got, ok, c.want)
		}
	}
}

func TestWhatHasNoNameOrIsMalformedIsNoEvent(t *testing.T) {
	whole := record(header{Kind: uint16(Read)}, project)
	for name, raw := range map[string][]byte{
		"a pipe": record(header{Kind: uint16(Write)}, "\x00"), "a disconnect": record(header{Kind: uint16(Connect)}, "\x00\x00"),
		"half a header": whole[:20], "a field past the end": whole[:len(whole)-1], "an unknown kind": record(header{Kind: 99}, project),
	} {
		if e, ok := decode(raw); ok {
			t.Errorf("%s: got %+v", name, e)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(record(header{Kind: uint16(Rename)}, project, "a", project, "b"))
	f.Add(record(header{Kind: uint16(Connect)}, "\x0a\x00\x00\x50"))
	f.Add(record(header{Kind: uint16(Exec)}, project, "", "sh\x00"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if e, ok := decode(raw); ok && (e.Kind < Exec || e.Kind > Harness || e.Size < 0) {
			t.Errorf("accepted %+v", e)
		}
	})
}
