package sensord

import (
	"slices"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/platform/ebpf"
)

// MaxWatches is how many runs the brokers of one account can have watched.
const MaxWatches = 512

// A tree is an outermost watch and those that began inside it. It lasts as long
// as any of them.
type tree struct {
	id         uint32
	subscriber *subscriber
	watches    []*watch // oldest first
	lost       uint64   // the kernel's count, as last reported
}

// A watch is one run.
type watch struct {
	id     uint32
	run    string
	tree   *tree
	folder folder
	lost   uint64 // not yet reported
}

// holder returns the watch that a process is reported to. One that outlives its
// own run is still inside the outer one.
func (t *tree) holder(inner uint32) *watch {
	return t.watches[max(slices.IndexFunc(t.watches, func(w *watch) bool { return w.id == inner }), 0)]
}

func (w *watch) report(sighting api.Sighting) {
	sighting.Run = w.run
	if !w.tree.subscriber.send(sighting) {
		w.lost += max(sighting.Observation.Count, 1)
	}
}

func (s *Service) summarise(w *watch) {
	for _, summary := range w.folder.summaries() {
		w.report(api.Sighting{Observation: summary})
	}
	// The kernel counts by tree, so its losses are the outermost run's.
	if t := w.tree; w == t.watches[0] {
		total := max(s.Kernel.Lost(t.id), t.lost)
		w.lost, t.lost = w.lost+total-t.lost, total
	}
	if sub := w.tree.subscriber; w.lost > 0 &&
		sub.send(api.Sighting{Run: w.run, Observation: action.Observation{Kind: action.SawLoss, Count: w.lost}}) {
		sub.lost, w.lost = sub.lost+w.lost, 0
	}
}

func (s *Service) watch(sub *subscriber, want api.Watched) error {
	root, err := rootOf(want)
	if err != nil {
		return err
	}
	s.attaching.Lock()
	defer s.attaching.Unlock()
	if err := s.Kernel.Attach(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastWatched = time.Now()
	held := 0
	for _, other := range s.subscribers {
		if other.account == sub.account {
			held += len(other.watches)
		}
	}
	before := s.Kernel.TagOf(root)
	switch {
	case sub.watches[want.Run] != nil:
		return nil
	case held >= MaxWatches:
		return api.Errorf(api.Denied, "this account is past the limit of %d watched runs", MaxWatches)
	case s.trees[before.Outer] != nil && s.trees[before.Outer].subscriber.outranks(sub):
		return api.Errorf(api.Denied, "process %d is in a run of the user's system broker", root)
	}

	s.lastID++
	w := &watch{id: s.lastID, run: want.Run, tree: s.trees[before.Outer]}
	// A keeper opens and connects for its sandbox, which would show everything twice.
	// A process that is watched already cannot gain silence by calling itself one.
	quiet := want.Keeper != 0 && w.tree == nil
	if w.tree == nil || w.tree.subscriber != sub {
		if err := s.Kernel.Open(w.id); err != nil {
			return err
		}
		w.tree = &tree{id: w.id, subscriber: sub}
		s.trees[w.id] = w.tree
	}
	w.tree.watches, sub.watches[w.run] = append(w.tree.watches, w), w

	tag := ebpf.Tag{Outer: w.tree.id, Inner: w.id, User: uint32(sub.user)}
	first := tag
	if quiet {
		first.Quiet = 1
	}
	if err := s.Kernel.SetTag(root, first); err != nil {
		s.remove(w)
		return err
	}
	// What the root starts from now on inherits its tag. These it started earlier,
	// and any that are another run's stay so.
	for queue := ebpf.Children(root); len(queue) > 0; queue = queue[1:] {
		old := s.Kernel.TagOf(queue[0])
		other := s.trees[old.Outer]
		if (other == nil || old.Inner == before.Inner || sub.outranks(other.subscriber)) &&
			s.Kernel.SetTag(queue[0], tag) == nil {
			queue = append(queue, ebpf.Children(queue[0])...)
		}
	}
	return nil
}

// rootOf finds the process at the top of a run.
func rootOf(want api.Watched) (int, error) {
	owner, err := ebpf.ReadProcess(want.Owner)
	if err != nil || want.Keeper == 0 {
		return want.Owner, err
	}
	depth := len(owner.PIDs) - 1
	for _, pid := range ebpf.Children(want.Owner) {
		if child, _ := ebpf.ReadProcess(pid); depth >= 0 && depth < len(child.PIDs) && child.PIDs[depth] == want.Keeper {
			return pid, nil
		}
	}
	return 0, api.Errorf(api.Usage, "process %d has no child %d", want.Owner, want.Keeper)
}

// unwatch returns when all that the run did has been sent.
func (s *Service) unwatch(sub *subscriber, run string) {
	s.flush()
	sub.drain() // so that there is room for the last counts
	s.mu.Lock()
	if w := sub.watches[run]; w != nil {
		s.summarise(w)
		s.remove(w)
	}
	s.mu.Unlock()
	sub.drain()
}

func (s *Service) remove(w *watch) {
	t := w.tree
	delete(t.subscriber.watches, w.run)
	t.watches = slices.DeleteFunc(t.watches, func(other *watch) bool { return other == w })
	if len(t.watches) == 0 {
		s.Kernel.Close(t.id)
		delete(s.trees, t.id)
	}
	s.lastWatched = time.Now()
}
