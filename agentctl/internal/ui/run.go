package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/trail"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
)

const (
	// pageSize is how many runs, steps or files are listed at a time.
	pageSize = 100
	// widestCall is how much of a call the timeline shows.
	widestCall = 4000
)

// A page is a stretch of a list. Before and After are where its neighbours begin, or -1,
// and Latest where the last stretch does.
type page[T any] struct {
	Items                 []T
	First, Last, Of       int
	Before, After, Latest int
}

// pageOf returns the stretch that the request asks for.
func pageOf[T any](r *http.Request, all []T) page[T] {
	from, _ := strconv.Atoi(r.FormValue("from"))
	from = min(max(from, 0), len(all))
	to := min(from+pageSize, len(all))
	p := page[T]{Items: all[from:to], First: from + 1, Last: to, Of: len(all), Before: -1, After: -1}
	p.Latest = max(len(all)-1, 0) / pageSize * pageSize
	if from > 0 {
		p.Before = max(from-pageSize, 0)
	}
	if to < len(all) {
		p.After = to
	}
	return p
}

func (s *server) runs(r *http.Request) (page[*changes.Run], error) {
	runs, err := s.store.Runs("")
	return pageOf(r, runs), err
}

type runView struct {
	ID, Command string
	Live        bool
	Facts       []trail.Effect
	// Saved is nil for a run whose changes are unknown, or are kept with its parent's.
	Saved    *changes.Run
	Counts   changes.Counts
	Held     []heldRow
	Files    fileList
	Timeline page[moment]
}

// A moment is a line of the timeline: a step, or something that the broker decided.
type moment struct {
	trail.Moment
	Step   *int
	Counts changes.Counts
}

// Refused reports whether the sandbox refused anything that the call tried.
func (m moment) Refused() bool {
	return slices.ContainsFunc(m.Effects, func(e trail.Effect) bool { return e.Verb == "refused" })
}

func (s *server) run(r *http.Request) (v runView, err error) {
	v.ID = r.FormValue("id")
	saved, unsaved := s.find(r)
	if unsaved != nil && !api.Is(unsaved, api.Usage) {
		return v, unsaved
	}
	var timeline []moment
	var work sync.WaitGroup
	var untold error
	work.Go(func() { timeline, untold = s.tell(r.Context(), &v) })
	var steps []moment
	if saved != nil && !saved.Unsaved {
		v.Saved = saved
		steps, err = v.readChanges(saved)
	}
	work.Wait()
	if saved != nil {
		v.Command, v.Live = view.Text(saved.Command), saved.Live()
	}
	if saved == nil && v.Facts == nil {
		return v, unsaved
	}
	v.Timeline = pageOf(r, merge(timeline, steps))
	return v, cmp.Or(err, untold)
}

// find returns the run that a request names.
func (s *server) find(r *http.Request) (*changes.Run, error) {
	if r.FormValue("id") == "" {
		return nil, api.Errorf(api.Usage, "no run is named")
	}
	return s.store.Find("", r.FormValue("id"))
}

// readChanges fills in what the run changed, and returns its steps.
func (v *runView) readChanges(run *changes.Run) ([]moment, error) {
	all, err := run.Changes(changes.Selection{})
	if err != nil {
		return nil, err
	}
	v.Counts, v.Files = changes.Count(all), listFiles(run, scope{Run: run.ID}, all, 0)
	v.Held = listHeld(run, all)
	changed, err := run.ByStep(changes.Selection{})
	if err != nil {
		return nil, err
	}
	steps, err := run.Steps()
	counts := map[int]changes.Counts{}
	for _, step := range changed {
		counts[step.Number] = changes.Count(step.Changes)
		if step.Number == 0 {
			steps = slices.Insert(steps, 0, changes.Step{Time: run.Started, Text: "before the first tool call"})
		}
	}
	moments := make([]moment, len(steps))
	for i, step := range steps {
		what := step.Text
		if step.Tool != "" {
			what = step.Tool + ": " + what
		}
		told := trail.Moment{Seq: step.Seq, Time: step.Time, Outcome: "allow", What: view.Clip(what, widestCall)}
		if told.Time.IsZero() {
			told.Time = run.Started
		}
		moments[i] = moment{Moment: told, Step: &step.Number, Counts: counts[step.Number]}
	}
	return moments, err
}

// merge puts the chain's moments and the store's steps in one order, and joins those that are the same call.
func merge(told, steps []moment) []moment {
	bySeq := map[uint64]int{}
	for i, m := range told {
		bySeq[m.Seq] = i
	}
	for _, step := range steps {
		if i, ok := bySeq[step.Seq]; ok {
			told[i].Step, told[i].Counts = step.Step, step.Counts
		} else {
			told = append(told, step)
		}
	}
	slices.SortStableFunc(told, func(a, b moment) int { return a.Time.Compare(b.Time) })
	return told
}

// A storyCache keeps the story that was last shown, so that following a live run reads only new records.
type storyCache struct {
	mu      sync.Mutex
	run     string
	stories *trail.Stories
}

// tell fills in what the chain says of a run, and returns its moments. The store has the better account of files.
func (s *server) tell(ctx context.Context, v *runView) (moments []moment, err error) {
	c := &s.stories
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stories == nil || c.run != v.ID {
		c.run, c.stories = v.ID, &trail.Stories{Width: widestCall}
	}
	chain, err := s.chain(ctx)
	if err == nil {
		err = c.stories.Tell(chain, trail.Filter{Run: v.ID}, func(error) {}) // audit verify reports damage
	}
	if err != nil {
		c.stories = nil
		return nil, err
	}
	for _, story := range c.stories.Runs {
		if story.ID == v.ID {
			v.Facts, v.Command, v.Live = story.Facts(), story.Command, story.Ending == ""
		}
		for _, m := range story.Moments {
			told := moment{Moment: *m}
			told.Effects = slices.DeleteFunc(slices.Clone(m.Effects), aboutFiles)
			if m.Outcome != "activity" || len(told.Effects) > 0 {
				moments = append(moments, told)
			}
		}
	}
	return moments, nil
}

func aboutFiles(e trail.Effect) bool {
	return slices.Contains([]string{"created", "modified", "deleted", "changed"}, e.Verb)
}
