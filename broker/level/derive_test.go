package level

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"agentctl/broker/action"
	_ "agentctl/tests/support/seeded"
)

var now = time.Date(2030, 5, 6, 12, 0, 0, 0, time.UTC)

func ago(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }

// top is a tool with every piece of evidence.
func top() Facts {
	return Facts{
		Tool: "claude-code", Now: now, Present: true, Version: "2.10.0", Minimum: "2.9.5", Running: true,
		Receipt: &Receipt{Time: ago(50), Profile: action.Recommended, Keys: 4, Configuration: "install", Managed: "file"},
		Observed: Observed{
			Launch:        Launch{Time: ago(2), Profile: action.Recommended, Confined: true},
			Exercise:      Exercise{Result{ago(1), Passed, "redacted"}, "install", "broker"},
			Passed:        ago(1),
			Trial:         Trial{Result{ago(1), Passed, "held"}, "2.10.0", "file"},
			Configuration: "broker",
			Managed:       ManagedFile{Digest: "file"},
		},
	}
}

func onReceipt(change func(*Receipt)) func(*Facts) {
	return func(f *Facts) {
		if f.Receipt != nil {
			change(f.Receipt)
		}
	}
}

func bypassing(b Bypass) func(*Facts) {
	return func(f *Facts) { f.Bypasses = append(f.Bypasses, Sighting{b, "here", now}) }
}

var losses = map[string]struct {
	take  func(*Facts)
	level Level
	state State
	why   string
}{
	"the tool":           {func(f *Facts) { f.Present = false }, NotInstalled, Degraded, "not on PATH"},
	"the receipt":        {func(f *Facts) { f.Receipt = nil }, Detected, "", "nothing is installed"},
	"a valid receipt":    {func(f *Facts) { f.Receipt = &Receipt{Invalid: "damaged"} }, Partial, "", "damaged"},
	"a key":              {onReceipt(func(r *Receipt) { r.Drift = []string{"hooks"} }), Partial, Drifted, "repair"},
	"the version":        {func(f *Facts) { f.Version = "2.9.4" }, Partial, Incompatible, "below the minimum"},
	"a readable version": {func(f *Facts) { f.Version = "" }, Partial, Degraded, "cannot be read"},
	"the launch":         {func(f *Facts) { f.Observed.Launch = Launch{} }, Partial, "", "no managed launch"},
	"a later launch":     {func(f *Facts) { f.Observed.Launch.Time = ago(51) }, Partial, "", "no managed launch"},
	"the broker":         {func(f *Facts) { f.Running, f.Ended = false, ago(1) }, Partial, Degraded, "ended at 2030-05-06T11:00:00Z"},
	"any exercise":       {func(f *Facts) { f.Observed.Exercise, f.Observed.Passed = Exercise{}, time.Time{} }, Integrated, "", "not been exercised"},
	"a fresh exercise":   {func(f *Facts) { f.Observed.Exercise.Time = ago(24).Add(-time.Second) }, Integrated, Degraded, "24 hours"},
	"a past exercise":    {func(f *Facts) { f.Observed.Exercise.Time = ago(-1) }, Integrated, Degraded, "24 hours"},
	"a finished one":     {func(f *Facts) { f.Observed.Exercise.Outcome = Unmeasured }, Integrated, Degraded, "could not be made"},
	"no leak":            {func(f *Facts) { f.Observed.Exercise.Outcome = Failed }, Integrated, Degraded, "failed"},
	"the same install":   {onReceipt(func(r *Receipt) { r.Configuration = "other" }), Integrated, Degraded, "configuration has changed"},
	"the same broker":    {func(f *Facts) { f.Observed.Configuration = "other" }, Integrated, Degraded, "configuration has changed"},
	"authorization":      {onReceipt(func(r *Receipt) { r.Managed = "" }), GatewayProtected, "", "--install-managed-settings"},
	"a trusted file":     {func(f *Facts) { f.Observed.Managed.Problem = "loose" }, GatewayProtected, Degraded, "loose"},
	"the exact bytes":    {func(f *Facts) { f.Observed.Managed.Digest = "other" }, GatewayProtected, Degraded, "not the one"},
	"rules that hold":    {func(f *Facts) { f.Observed.Trial.Outcome = Failed }, GatewayProtected, Degraded, "in version 2.10.0"},
	"our base URL":       {bypassing(ForeignBaseURL), Integrated, Degraded, "foreign base URL"},
	"the file's place":   {bypassing(ServerManaged), GatewayProtected, Degraded, "displace"},
	"managed launches": {func(f *Facts) { f.Observed.Bypasses = []Sighting{{UnmanagedLaunch, "the hook", now}} },
		Integrated, Degraded, "outside `agentctl run`"},
}

func TestAllEvidenceIsHostEnforced(t *testing.T) {
	s := Derive(top())
	if s.Level != HostEnforced || s.State != "" || !s.Protected || s.Headline != "Host Enforced" || s.Next != "" || s.Warnings != nil {
		t.Fatalf("got %+v", s)
	}
}

func TestTheLevelFallsWithEachCriterion(t *testing.T) {
	for name, loss := range losses {
		f := top()
		loss.take(&f)
		s := Derive(f)
		if s.Level != loss.level || s.State != loss.state || !strings.Contains(s.Why, loss.why) || !s.Level.Below(s.Next) {
			t.Errorf("without %s: got %q, %q, %q", name, s.Level, s.State, s.Why)
		}
		if want := loss.state == "" && !loss.level.Below(Integrated); s.Protected != want || (s.Headline == NotProtected) == want {
			t.Errorf("without %s: protected is %v, under %q", name, s.Protected, s.Headline)
		}
		if !slices.ContainsFunc(s.Evidence, func(e Evidence) bool { return e.Kind == Absent }) {
			t.Errorf("without %s: no Absent evidence", name)
		}
	}
}

func TestLosingEvidenceNeverRaisesTheLevel(t *testing.T) {
	names := slices.Sorted(maps.Keys(losses))
	rapid.Check(t, func(t *rapid.T) {
		f, ceiling := top(), HostEnforced
		taken := rapid.SliceOfDistinct(rapid.SampledFrom(names), rapid.ID).Draw(t, "taken")
		slices.Sort(taken) // "the receipt" then follows "a valid receipt", which would put one back
		for _, name := range taken {
			losses[name].take(&f)
			if losses[name].level.Below(ceiling) {
				ceiling = losses[name].level
			}
		}
		if s := Derive(f); ceiling.Below(s.Level) {
			t.Fatalf("got %q, above %q", s.Level, ceiling)
		}
	})
}

func TestOnlyClaudeCodeIsHostEnforced(t *testing.T) {
	f := top()
	f.Tool = "codex"
	if s := Derive(f); s.Level != GatewayProtected {
		t.Fatalf("got %q", s.Level)
	}
}

func TestALeakIsNeverProtected(t *testing.T) {
	f := top()
	f.Observed.Exercise.Outcome, f.Observed.Passed = Failed, time.Time{}
	if s := Derive(f); s.Level != Integrated || s.Protected {
		t.Fatalf("got %+v", s)
	}
}

func TestAnUnmeasuredVersionCarriesTheCaveat(t *testing.T) {
	f := top()
	f.Version = "2.11.0"
	if s := Derive(f); s.Level != HostEnforced || !strings.Contains(fmt.Sprint(s.Warnings), "the file alone") {
		t.Fatalf("got %+v", s)
	}
}

func TestObserveIsMonitoringWithNoLevel(t *testing.T) {
	installed, launched := top(), top()
	installed.Receipt.Profile, launched.Observed.Launch.Profile = action.Observe, action.Observe
	for _, f := range []Facts{installed, launched} {
		if s := Derive(f); s.Level != "" || s.Protected || s.Headline != Monitoring || len(s.Warnings) == 0 {
			t.Errorf("got %+v", s)
		}
		f.Running = false
		if s := Derive(f); s.Level != "" || s.Headline != NotProtected {
			t.Errorf("stopped: got %+v", s)
		}
	}
}

func TestAnUnconfinedRunIsPointedOut(t *testing.T) {
	f := top()
	f.Observed.Unconfined = ago(3)
	if s := Derive(f); !strings.Contains(fmt.Sprint(s.Warnings), "not confined") {
		t.Fatalf("got %q", s.Warnings)
	}
}

func TestVersionsCompareAsNumbers(t *testing.T) {
	for version, want := range map[string]bool{"2.1.9": true, "2.1.10": false, "2.10.0": false, "10.0.0": false, "1.99.99": true, "2.1.10-beta.1": true, "2.1.11-beta": false} {
		if Older(version, "2.1.10") != want {
			t.Errorf("%s: want %v", version, want)
		}
	}
}
