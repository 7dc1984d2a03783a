package changes

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentctl/platform/undo"
)

// An entry is one change to one path.
type entry struct {
	path          string
	step          int
	before, after undo.State
	// open says that nothing tells what the change left: it is still going on, or its keeper was killed.
	open bool
	// modeOnly says that the content stayed as it was.
	modeOnly bool
	// interrupted says that somebody else changed the path between the run's last change to it and this one.
	interrupted bool
	// doubtful says that the file was carried along by a rename, and that somebody else has written it since.
	doubtful bool
	// from is the directory or file whose renaming brought it here.
	from string
}

// replay reads the log into entries.
func (r *Run) replay() error {
	if r.replayed {
		return nil
	}
	r.length, r.whole = 0, nil
	records, err := r.tail(&r.length)
	if err != nil {
		return err
	}
	var later []undo.Record
	if slices.ContainsFunc(records, isMove) {
		for _, run := range r.later() {
			theirs, err := run.tail(new(int64))
			if err != nil {
				return err
			}
			later = append(later, theirs...)
		}
		slices.SortStableFunc(later, func(a, b undo.Record) int { return cmp.Compare(a.Time, b.Time) })
	}
	r.entries, r.replayed = entriesOf(records, later), true
	if _, err := os.Stat(r.path(stepsName)); err != nil {
		for i := range r.entries {
			r.entries[i].step = 1
		}
	}
	return nil
}

// later returns the runs that began after this one in its workspace.
func (r *Run) later() (runs []*Run) {
	all, _ := names(filepath.Dir(r.dir))
	for _, name := range all {
		if name > filepath.Base(r.dir) {
			runs = append(runs, &Run{dir: filepath.Join(filepath.Dir(r.dir), name)})
		}
	}
	return runs
}

func isMove(r undo.Record) bool { return r.Op == undo.Moving }

// entriesOf turns records into entries. later are other runs' records, which tell how the disk came to be as it is.
func entriesOf(records, later []undo.Record) []entry {
	moved := whatMoved(records, later)
	entries := make([]entry, 0, len(records)/2)
	latest := make(map[string]int, len(records)/2)
	add := func(e entry) {
		if i, ok := latest[e.path]; ok && entries[i].open {
			entries[i].after, entries[i].open = e.before, false
		} else if ok && !e.doubtful {
			e.interrupted = entries[i].arrivedInDoubt() || !entries[i].after.Same(e.before)
		}
		latest[e.path] = len(entries)
		entries = append(entries, e)
	}
	for i, r := range records {
		switch r.Op {
		case undo.Changing, undo.Chmodding, undo.Removing:
			add(entry{
				path: r.Path, step: r.Step, before: r.State, open: r.Op != undo.Removing, modeOnly: r.Op == undo.Chmodding,
			})
		case undo.Left:
			if k, ok := latest[r.Path]; ok {
				entries[k].leave(r.State)
			}
		case undo.Moving:
			for _, m := range moved[i] {
				// A file that the run has open goes on changing. A time in the future is one that a program set.
				k, known := latest[r.Path+m.below]
				open := known && entries[k].open
				doubtful := !open && m.Modified > r.Time && m.Modified <= time.Now().UnixNano()
				add(entry{path: r.Path + m.below, step: r.Step, before: m.State, doubtful: doubtful})
				add(entry{path: r.To + m.below, step: r.Step, after: m.State, open: open, doubtful: doubtful, from: r.Path})
			}
		}
	}
	return entries
}

func (e *entry) arrivedInDoubt() bool { return e.doubtful && e.from != "" }

func (e *entry) leave(state undo.State) {
	e.after, e.open = state, false
	if e.modeOnly && !state.Same(state.Spoiled()) {
		e.before.Stamp = state.Stamp // only its times can have been set
	}
}

// A carried is something that a rename took along.
type carried struct {
	below string // the rest of its path
	undo.State
}

// whatMoved returns what each Moving record took along. The log does not say, so this works back from the disk.
func whatMoved(records, later []undo.Record) map[int][]carried {
	first := slices.IndexFunc(records, isMove)
	if first < 0 {
		return nil
	}
	p := past{states: map[string]undo.State{}, names: map[string]map[string]bool{}, failed: map[string]int{}}
	defer p.disk.close()
	moved := map[int][]carried{}
	for i := len(records) - 1; i >= first; i-- {
		for ; len(later) > 0 && later[len(later)-1].Time > records[i].Time; later = later[:len(later)-1] {
			p.rewind(later[len(later)-1])
		}
		if things := p.rewind(records[i]); things != nil {
			moved[i] = things
		}
	}
	return moved
}

// A past is the disk as it was: the disk as it is, but for states.
type past struct {
	disk   tree
	states map[string]undo.State
	names  map[string]map[string]bool // of the states in each directory
	failed map[string]int             // the moves to be skipped, by path
}

func (p *past) set(path string, state undo.State) {
	dir, name := filepath.Split(path)
	if p.names[dir] == nil {
		p.names[dir] = map[string]bool{}
	}
	p.states[path], p.names[dir][name] = state, true
}

// rewind goes back to before a record, and returns what it moved.
func (p *past) rewind(r undo.Record) (things []carried) {
	switch r.Op {
	case undo.Changing, undo.Chmodding, undo.Removing:
		p.set(r.Path, r.State)
	case undo.Unmoved:
		p.failed[r.Path]++
	case undo.Moving:
		if p.failed[r.Path] > 0 {
			p.failed[r.Path]--
			return nil
		}
		things = p.collect(nil, r.To, "")
		for _, thing := range things {
			p.set(r.To+thing.below, undo.State{})
			p.set(r.Path+thing.below, thing.State)
		}
	}
	return things
}

func (p *past) collect(things []carried, top, below string) []carried {
	path := top + below
	state, ok := p.states[path]
	if !ok {
		state, _ = p.disk.look(path)
	}
	if !state.Exists() {
		return things
	}
	things = append(things, carried{below, state})
	if !state.IsDir() {
		return things
	}
	inside := slices.AppendSeq(p.disk.list(path), maps.Keys(p.names[path+"/"]))
	slices.Sort(inside)
	for _, name := range slices.Compact(inside) {
		things = p.collect(things, top, below+"/"+name)
	}
	return things
}
