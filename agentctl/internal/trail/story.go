package trail

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// insideRun starts the note of a nested run's first record. Its parent's ID follows.
const insideRun = "inside run "

// Stories tells records run by run. All of its text has been through view.Text.
type Stories struct {
	// Runs are in the order of their first records.
	Runs []*Story
	// MaxRuns and MaxMoments, if set, keep only the latest runs, and the first
	// moments of each. Width, if set, cuts each text to so many characters.
	MaxRuns, MaxMoments, Width int
	// Earlier counts the runs that were dropped.
	Earlier int

	byID map[string]*Story
	// read is as far as Tell has read, and inside the nested runs that it has met.
	read   audit.Position
	inside map[string]bool
}

// A Story is what one run did.
type Story struct {
	ID, Parent, Command, Workspace, Protection, Ending string
	Start, End                                         time.Time
	Shares                                             []string
	Moments                                            []*Moment
	// Omitted counts the moments past the limit.
	Omitted                   int
	Calls, Programs, Refusals int
	// Denials counts what policy stopped, and Pushes the pushes and publishes that it let out.
	Denials, Pushes int
	Usage           action.Usage

	hosts, files map[string]int
	secrets      secretCount
	calls        map[uint64]*Moment // by record
	current      *Moment            // the latest call that was allowed
}

// A Moment is a call with what came of it, or something else worth telling.
type Moment struct {
	Seq                uint64
	Time               time.Time
	Outcome, What, Why string
	Times              int
	Effects            []Effect
}

// An Effect is something that followed from a call.
type Effect struct{ Verb, What string }

func (s *Stories) text(raw string) string {
	if s.Width > 0 {
		return view.Clip(raw, s.Width)
	}
	return view.Text(raw)
}

// Of returns the story that r belongs to, or nil if it is no run's.
func (s *Stories) Of(r *audit.Record) *Story {
	story := s.byID[r.Run]
	if story != nil || r.Run == "" {
		return story
	}
	if s.byID == nil {
		s.byID = map[string]*Story{}
	}
	if len(s.Runs) == s.MaxRuns && s.MaxRuns > 0 {
		maps.DeleteFunc(s.byID, func(_ string, old *Story) bool { return old == s.Runs[0] })
		s.Runs, s.Earlier = s.Runs[1:], s.Earlier+1
	}
	story = &Story{
		ID: s.text(r.Run), Start: r.Time,
		hosts: map[string]int{}, files: map[string]int{}, calls: map[uint64]*Moment{},
	}
	s.byID[r.Run], s.Runs = story, append(s.Runs, story)
	return story
}

// Add takes the next record, and returns the secrets in it that its run had not met.
func (s *Stories) Add(r *audit.Record) []action.Finding {
	story, a := s.Of(r), actionOf(r)
	if story == nil {
		return r.Findings
	}
	story.End = r.Time
	if r.Action != nil {
		story.Workspace, story.Protection = s.text(a.Workspace), protection(a)
	}
	allowed := r.Decision == action.Allow
	switch {
	case r.Event == audit.EventRunStart:
		story.Command = s.text(a.Text)
		if parent, nested := strings.CutPrefix(r.Note, insideRun); nested {
			story.Parent = s.text(parent)
		}
	case r.Event == audit.EventRunEnd:
		story.Ending = s.text(r.Note)
	case r.Usage != nil:
		story.Usage.Add(*r.Usage)
	case r.Activity != nil:
		s.addActivity(story, r)
	case r.Event == audit.EventResult || r.Event == audit.EventEvidence || a.Has(action.Background):
	case a.Kind == action.Share && allowed:
		story.Shares = append(story.Shares, s.text(a.Text))
		s.addMoment(story, r)
	case (a.Kind == action.Request || a.Kind == action.Tunnel) && allowed:
		s.addTraffic(story, r)
	default:
		if r.Decision == action.Deny && r.Event == audit.EventDecision {
			story.Denials++
		}
		m := s.addMoment(story, r)
		if (a.Kind == action.ToolCall || a.Kind == action.MCPCall) && !a.Scripted && r.Decision != action.Ask {
			story.Calls++
			if allowed && m != nil {
				story.calls[r.Seq], story.current = m, m
			}
		}
	}
	return story.secrets.add(r)
}

func protection(a *action.Action) string {
	if a.Confined {
		return a.Profile.Title() + ", confined"
	}
	return a.Profile.Title() + ", not confined"
}

// addMoment returns nil past the limit.
func (s *Stories) addMoment(story *Story, r *audit.Record) *Moment {
	m := &Moment{Seq: r.Seq, Time: r.Time, Outcome: s.text(outcome(r)), What: s.text(Subject(r)), Times: 1}
	switch a := actionOf(r); {
	case r.Activity != nil:
		m.What = "outside any tool call"
	case a.Kind == action.Share:
		m.What = "share: " + m.What
	case a.Kind == action.Request: // a push has a line for each ref
		m.What = s.text(strings.ReplaceAll(Subject(r), "\n", "; "))
	case a.Scripted:
		m.What = "a script starts: " + s.text(a.Text)
	}
	if r.Activity == nil && (r.Decision != action.Allow || r.PolicyDecision != "" || r.Unmeasured) {
		m.Why = s.text(remarks(r))
	}
	if n := len(story.Moments); n > 0 && r.Decision == action.Deny {
		if last := story.Moments[n-1]; last.Outcome == m.Outcome && last.What == m.What {
			last.Times++
			return last
		}
	}
	if len(story.Moments) == s.MaxMoments && s.MaxMoments > 0 {
		story.Omitted, story.current = story.Omitted+1, nil
		return nil
	}
	story.Moments = append(story.Moments, m)
	return m
}

// addTraffic counts a request. One that did more than read, other than to a model, is told too.
func (s *Stories) addTraffic(story *Story, r *audit.Record) {
	host := s.text(r.Host)
	bump(story.hosts, host)
	if r.Action.Has(action.ChangesRemote) && !r.Action.Has(action.Tunnelled) {
		story.Pushes++
	}
	reached := Effect{"reached", host}
	switch a, call := r.Action, story.current; {
	case a.Has(action.ModelHost):
	case !a.Has(action.Fetches), a.Has(action.ChangesRemote): // a push has a part that only reads
		s.addMoment(story, r)
	case call != nil && len(call.Effects) < maxNames && !slices.Contains(call.Effects, reached):
		call.Effects = append(call.Effects, reached)
	}
}

func (s *Stories) addActivity(story *Story, r *audit.Record) {
	seen, m := r.Activity, story.calls[r.Ref]
	if m == nil && len(seen.Programs)+len(seen.Changes) == 0 { // a refusal is reported as it happens
		m = story.current
	}
	if m == nil {
		m = cmp.Or(s.addMoment(story, r), new(Moment))
	}
	story.Programs += len(seen.Programs) + seen.MorePrograms
	story.Refusals += len(seen.Refused) + seen.MoreRefused
	story.files[others] += seen.MoreChanges
	for _, c := range seen.Changes {
		bump(story.files, "/"+c.Path)
	}
	for _, e := range effects(seen) {
		m.Effects = append(m.Effects, Effect{s.text(e.Verb), s.text(e.What)})
	}
}

// effects lists an activity. Its text is raw.
func effects(seen *action.Activity) (all []Effect) {
	more := func(verb string, n int) {
		if n > 0 {
			all = append(all, Effect{verb, fmt.Sprintf("and %d more", n)})
		}
	}
	for _, line := range seen.Programs {
		all = append(all, Effect{"started", line})
	}
	more("started", seen.MorePrograms)
	for _, c := range seen.Changes {
		if c.Held {
			c.Path += " (held)"
		}
		all = append(all, Effect{c.Change, c.Path})
	}
	more("changed", seen.MoreChanges)
	for _, refusal := range seen.Refused {
		all = append(all, Effect{"refused", strings.TrimSuffix(refusal.What+" "+refusal.Target+": "+refusal.Why, ": ")})
	}
	more("refused", seen.MoreRefused)
	return all
}

// bump counts a name, or counts it among the others once there are too many.
func bump(counts map[string]int, name string) {
	if counts[name] == 0 && len(counts) >= maxNames {
		name = others
	}
	counts[name]++
}

// Files counts the files that the run changed.
func (s *Story) Files() int {
	if more, ok := s.files[others]; ok {
		return len(s.files) - 1 + more
	}
	return len(s.files)
}

// Facts are the lines that sum the run up.
func (s *Story) Facts() []Effect {
	var hosts []string
	for _, host := range slices.Sorted(maps.Keys(s.hosts)) {
		hosts = append(hosts, fmt.Sprintf("%s (%d)", host, s.hosts[host]))
	}
	cost := ""
	if s.Usage.Total() > 0 {
		cost = fmt.Sprintf("%s, for %s tokens in and %s out", s.Usage.Cost(),
			grouped(int(s.Usage.Input)), grouped(int(s.Usage.Output)))
	}
	all := []Effect{
		{"Inside", s.Parent}, {"Workspace", s.Workspace}, {"Protection", s.Protection},
		{"Shares", strings.Join(s.Shares, ", ")}, {"Hosts", strings.Join(hosts, ", ")}, {"Cost", cost},
		{"In all", fmt.Sprintf("%s, %s started, %s changed, %s by the sandbox, %s redacted",
			view.Count(s.Calls, "call"), view.Count(s.Programs, "program"), view.Count(s.Files(), "file"),
			view.Count(s.Refusals, "refusal"), view.Count(s.secrets.redacted, "secret"))},
		{"Ended", cmp.Or(s.Ending, "not within these records")},
	}
	return slices.DeleteFunc(all, func(e Effect) bool { return e.What == "" })
}

// String is the story for a terminal, in local time.
func (s *Story) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Run %s, %s, for %s: %s\n", s.ID, s.Start.Local().Format("Mon "+time.DateTime),
		s.End.Sub(s.Start).Round(time.Second), s.Command)
	for _, fact := range s.Facts() {
		fmt.Fprintf(&out, "  %-10s  %s\n", fact.Verb, fact.What)
	}
	for i, m := range s.Moments {
		if i == 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "%7d  %s  %-8s  %s", m.Seq, m.Time.Local().Format(time.TimeOnly), m.Outcome, m.What)
		if m.Times > 1 {
			fmt.Fprintf(&out, " (%d times)", m.Times)
		}
		out.WriteString("\n")
		if m.Why != "" {
			fmt.Fprintf(&out, "%29s  %s\n", "", m.Why)
		}
		for _, e := range m.Effects {
			fmt.Fprintf(&out, "%29s  %-8s  %s\n", "", e.Verb, e.What)
		}
	}
	return out.String()
}

// A secretCount counts each of a run's secrets once, although a conversation sends
// it again with every request.
type secretCount struct {
	redacted int
	most     map[string]int // in one request, by outcome and kind
}

// add returns the record's findings that are new to the run.
func (c *secretCount) add(r *audit.Record) (fresh []action.Finding) {
	if len(r.Findings) == 0 {
		return nil
	}
	if c.most == nil {
		c.most = map[string]int{}
	}
	total := 0
	for _, f := range r.Findings {
		key := string(r.Decision) + f.Kind
		if grown := f.Count - c.most[key]; grown > 0 && len(c.most) < maxNames {
			c.most[key], total = f.Count, total+grown
			fresh = append(fresh, action.Finding{Kind: f.Kind, Count: grown})
		}
	}
	if r.Decision != action.Allow {
		return fresh
	}
	// The run's own count is exact, where it is recorded: one secret may occur twice.
	want := total
	if r.Secrets > 0 {
		want = max(r.Secrets-c.redacted, 0)
	}
	c.redacted += want
	if total < want {
		return append(fresh, action.Finding{Kind: r.Findings[0].Kind, Count: want - total})
	}
	for ; total > want; total-- {
		largest := slices.MaxFunc(fresh, func(a, b action.Finding) int { return cmp.Compare(a.Count, b.Count) })
		fresh[slices.Index(fresh, largest)].Count--
	}
	return slices.DeleteFunc(fresh, func(f action.Finding) bool { return f.Count == 0 })
}

// trim drops the effects of the earliest runs until about size bytes of them are left.
func (s *Stories) trim(size int) {
	for _, story := range slices.Backward(s.Runs) {
		for _, m := range story.Moments {
			for _, e := range m.Effects {
				size -= len(e.What) + len("<dt>modified<dd>")
			}
			if size < 0 && len(m.Effects) > 1 {
				m.Effects = []Effect{{"and", "more: see agentctl audit log --run " + story.ID}}
			}
		}
	}
}

// Tell reads the stories of the runs that the filter keeps, and of the runs inside them.
// Called again with the same chain grown longer, it reads on.
func (s *Stories) Tell(chain *audit.Chain, filter Filter, skipped func(error)) error {
	if s.inside == nil {
		s.inside = map[string]bool{}
	}
	wanted, inside := filter.Run, s.inside
	filter.Run = ""
	maybe := filter.Prefilter()
	for line, err := range chain.Lines(s.read) {
		if err != nil {
			return err
		}
		if !line.Torn {
			s.read = line.End
		}
		run := runOf(line.Text)
		chosen := strings.HasPrefix(run, wanted) || inside[run]
		if line.Torn || run == "" || !maybe(line.Text) || (!chosen && !startsNested(line.Text)) {
			continue
		}
		r, err := line.Decode()
		if err != nil {
			skipped(err)
			continue
		}
		if parent, nested := strings.CutPrefix(r.Note, insideRun); nested && s.byID[parent] != nil {
			inside[run], chosen = true, true
		}
		if chosen && filter.Match(r) {
			s.Add(r)
		}
	}
	return nil
}
