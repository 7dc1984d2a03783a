package sensord

import (
	"hash/maphash"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/platform/ebpf"
)

// A run has this allowance of single reports for each kind of event. What goes
// past it is summarised.
const (
	Burst     = 500
	PerSecond = 5
)

const (
	maxRemembered = 8192
	maxGroupName  = 512
)

var kinds = map[ebpf.Kind]action.Observed{
	ebpf.Exec: action.SawExec, ebpf.Read: action.SawRead, ebpf.Write: action.SawWrite, ebpf.Rename: action.SawRename,
	ebpf.Delete: action.SawDelete, ebpf.Connect: action.SawConnect, ebpf.TLSRead: action.SawTLSRead,
	ebpf.TLSWrite: action.SawTLSWrite,
}

// routinePlaces are what every program reads as it starts.
var routinePlaces = []string{
	"/usr/", "/lib/", "/lib64/", "/proc/", "/sys/", "/dev/", "/etc/ld.so.cache", "/etc/ssl/certs/",
}

// A folder decides which of a run's events are reported singly, and counts the
// rest. Every event is one or the other.
type folder struct {
	classes  map[action.Observed]*class
	reported map[uint64]bool
}

type class struct {
	allowance float64
	refilled  time.Time
	tally     tally
}

var seed = maphash.MakeSeed()

// add returns the event's report, unless it was counted for the next summary.
func (f *folder) add(e *ebpf.Event, now time.Time) (api.Sighting, bool) {
	o := action.Observation{Kind: kinds[e.Kind], PID: e.PID, Program: e.Program, Target: e.Target, To: e.To}
	kind := o.Kind
	if e.Errno != 0 {
		kind, o.Error = action.SawRefusals, e.Errno.Error()
	}
	if f.classes == nil {
		f.classes, f.reported = map[action.Observed]*class{}, map[uint64]bool{}
	}
	c := f.classes[kind]
	if c == nil {
		c = &class{allowance: Burst, refilled: now}
		f.classes[kind] = c
	}
	c.allowance, c.refilled = min(Burst, c.allowance+now.Sub(c.refilled).Seconds()*PerSecond), now

	key := maphash.Comparable(seed, [...]string{string(o.Kind), o.Target, o.To, o.Error})
	repeated := e.Kind != ebpf.Exec && f.reported[key]
	if c.allowance < 1 || isRoutine(e) || repeated {
		c.tally.add(groupName(e), e.Size)
		return api.Sighting{}, false
	}
	if len(f.reported) == maxRemembered {
		clear(f.reported)
	}
	c.allowance--
	f.reported[key] = true
	return api.Sighting{Observation: o, Args: e.Args, Cut: e.Cut}, true
}

func isRoutine(e *ebpf.Event) bool {
	if e.Kind != ebpf.Read || e.Errno != 0 {
		return e.Kind == ebpf.TLSRead || e.Kind == ebpf.TLSWrite
	}
	// These hold another process's secrets, and this is for any user's files.
	if name := path.Base(e.Target); name == "environ" || name == "mem" || strings.HasPrefix(e.Target, "/dev/shm/") {
		return false
	}
	return slices.ContainsFunc(routinePlaces, func(place string) bool { return strings.HasPrefix(e.Target, place) })
}

func groupName(e *ebpf.Event) string {
	switch e.Kind {
	case ebpf.TLSRead, ebpf.TLSWrite:
		return e.Program
	case ebpf.Exec, ebpf.Connect:
		return bounded(e.Target)
	}
	return bounded(path.Dir(e.Target))
}

// bounded shortens a path by whole names, so as not to leave half of a secret.
func bounded(name string) string {
	if len(name) <= maxGroupName {
		return name
	}
	return name[:max(strings.LastIndexByte(name[:maxGroupName], '/'), 0)] + everything
}

// summaries returns what has been counted since the last call.
func (f *folder) summaries() (all []action.Observation) {
	for _, kind := range slices.Sorted(maps.Keys(f.classes)) {
		if c := f.classes[kind]; c.tally.count > 0 {
			all = append(all, c.tally.summary(kind))
			c.tally = tally{}
		}
	}
	return all
}
