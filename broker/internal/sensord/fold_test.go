package sensord

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/platform/ebpf"
	_ "agentctl/tests/support/seeded"
)

var epoch = time.Unix(1_700_000_000, 0)

func single(f *folder, e ebpf.Event, at time.Time) bool {
	_, ok := f.add(&e, at)
	return ok
}

func TestAFloodIsSummarisedAndKeepsItsStrayPath(t *testing.T) {
	var f folder
	reported := 0
	for i := range 50_000 {
		target := fmt.Sprintf("/home/ann/app/node_modules/p%d/lib/%d.js", i/50, i)
		if i == 30_000 {
			target = "/home/ann/.ssh/authorized_keys"
		}
		if single(&f, ebpf.Event{Kind: ebpf.Write, Target: target}, epoch) {
			reported++
		}
	}
	want := []action.Group{{Name: "/home/ann/app/node_modules/**", Count: 50_000 - Burst - 1}, {Name: "/home/ann/.ssh", Count: 1}}
	if got := f.summaries(); reported != Burst || len(got) != 1 || !slices.Equal(got[0].Groups, want) {
		t.Errorf("%d were reported singly, and then %+v", reported, got)
	}
	if !single(&f, ebpf.Event{Kind: ebpf.Exec}, epoch) || !single(&f, ebpf.Event{Kind: ebpf.Write, Target: "/etc/x", Errno: syscall.EROFS}, epoch) {
		t.Error("a flood of writes hid an exec or a refusal")
	}
	if !single(&f, ebpf.Event{Kind: ebpf.Write, Target: "/later"}, epoch.Add(time.Second)) {
		t.Error("the allowance did not come back")
	}
}

func TestOnlyWhatIsNewIsReportedSingly(t *testing.T) {
	var f folder
	for _, c := range []struct {
		event ebpf.Event
		want  bool
	}{
		{ebpf.Event{Kind: ebpf.Read, Target: "/usr/lib/libc.so.6"}, false},
		{ebpf.Event{Kind: ebpf.Write, Target: "/usr/lib/libc.so.6"}, true},
		{ebpf.Event{Kind: ebpf.Read, Target: "/proc/7/environ"}, true},
		{ebpf.Event{Kind: ebpf.Read, Target: "/home/ann/a"}, true},
		{ebpf.Event{Kind: ebpf.Read, Target: "/home/ann/a"}, false},
		{ebpf.Event{Kind: ebpf.Exec, Target: "/usr/bin/git"}, true},
		{ebpf.Event{Kind: ebpf.Exec, Target: "/usr/bin/git"}, true},
		{ebpf.Event{Kind: ebpf.TLSRead, Program: "curl", Size: 5}, false},
		{ebpf.Event{Kind: ebpf.TLSRead, Program: "curl", Size: 6}, false},
	} {
		if single(&f, c.event, epoch) != c.want {
			t.Errorf("%+v: want %v", c.event, c.want)
		}
	}
	if got := f.summaries(); len(got) != 2 || got[1].String() != "summary of 2 × OpenSSL read, 11 bytes: curl (2)" || f.summaries() != nil {
		t.Errorf("got %+v", got)
	}
}

func TestEveryEventIsReportedOrCountedOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f folder
		names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d", "**", "", strings.Repeat("x", 300)}), 0, 5)
		events := rapid.IntRange(0, 400).Draw(t, "events")
		accounted := uint64(0)
		for i := range events {
			e := ebpf.Event{Kind: ebpf.Read, Target: "/usr/" + strings.Join(names.Draw(t, "path"), "/")}
			if rapid.Bool().Draw(t, "other") {
				e = ebpf.Event{Kind: ebpf.Kind(rapid.IntRange(1, int(ebpf.TLSWrite)).Draw(t, "kind")), Target: e.Target, Program: fmt.Sprint(i)}
			}
			if single(&f, e, epoch) {
				accounted++
			}
		}
		for _, summary := range f.summaries() {
			grouped := uint64(0)
			for _, g := range summary.Groups {
				grouped += g.Count
			}
			if accounted += summary.Count; grouped != summary.Count || len(summary.Groups) > MaxGroups+1 {
				t.Fatalf("%d in the groups of %+v", grouped, summary)
			}
		}
		if accounted != uint64(events) {
			t.Fatalf("%d of %d", accounted, events)
		}
	})
}

func TestASummaryOfUnrelatedNamesStaysSmall(t *testing.T) {
	var counts tally
	for i := range 1000 {
		counts.add(fmt.Sprintf("192.0.2.1:%d", i), 0)
	}
	if got := counts.summary(action.SawConnect); len(got.Groups) != MaxGroups+1 || got.Groups[0] != (action.Group{Name: elsewhere, Count: 1000 - MaxGroups}) {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkFold(b *testing.B) {
	var f folder
	for i := 0; b.Loop(); i++ {
		f.add(&ebpf.Event{Kind: ebpf.Write, Target: fmt.Sprintf("/home/ann/app/node_modules/p%d/lib/%d.js", i/50, i)}, epoch)
	}
}
