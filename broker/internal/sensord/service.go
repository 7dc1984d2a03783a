// Package sensord is agent-sensor's work: it lets each broker watch its own user's
// runs, and sends it what the kernel saw, with floods summarised.
package sensord

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/platform/ebpf"
)

const (
	// SummaryInterval is how often a run's counts are reported.
	SummaryInterval = 30 * time.Second
	// MaxBacklog is how many unmanaged launches are kept for one user's broker.
	MaxBacklog = 32

	// sameLaunch is how soon a harness's wrapper starts the program of the same name.
	sameLaunch = 3 * time.Second
	// flushTimeout ends the wait for a ring that other runs keep full.
	flushTimeout = 2 * time.Second
)

// Kernel is ebpf.Probes.
type Kernel interface {
	Attach() error
	Detach()
	TLSAbsent() string
	Open(outer uint32) error
	Close(outer uint32)
	Lost(outer uint32) uint64
	TagOf(pid int) ebpf.Tag
	SetTag(pid int, tag ebpf.Tag) error
	Next() (ebpf.Event, error)
	Flush() error
}

// A Service serves every broker of a machine.
type Service struct {
	// Kernel is nil if Absent is set.
	Kernel Kernel
	Absent *ebpf.AbsentError
	// BrokerOf returns the service account of an enrolled user's broker.
	BrokerOf func(user int) (int, error)

	// attaching is held around the kernel's Attach and Detach, which are slow.
	attaching sync.Mutex
	flushing  sync.Mutex
	flushed   chan struct{}

	mu          sync.Mutex
	subscribers []*subscriber
	trees       map[uint32]*tree
	lastID      uint32
	lastWatched time.Time
	launches    map[int][]*launch // by user
}

// A launch is an unmanaged one, with the accounts whose brokers know of it.
type launch struct {
	action.Observation
	told []int
}

func (s *Service) init() {
	s.trees, s.launches, s.flushed = map[uint32]*tree{}, map[int][]*launch{}, make(chan struct{}, 1)
}

// read passes on the kernel's events until it fails.
func (s *Service) read() error {
	for {
		e, err := s.Kernel.Next()
		switch {
		case errors.Is(err, ebpf.ErrFlushed):
			select {
			case s.flushed <- struct{}{}:
			default:
			}
		case err != nil:
			return err
		default:
			s.receive(&e)
		}
	}
}

// flush returns when the events that have happened so far have been received.
func (s *Service) flush() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	if len(s.flushed) > 0 { // the answer to one that timed out
		<-s.flushed
	}
	if s.Kernel.Flush() == nil {
		select {
		case <-s.flushed:
		case <-time.After(flushTimeout):
		}
	}
}

func (s *Service) receive(e *ebpf.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Kind == ebpf.Harness {
		s.unmanaged(e)
	} else if t := s.trees[e.Outer]; t != nil {
		w := t.holder(e.Inner)
		if sighting, single := w.folder.add(e, time.Now()); single {
			w.report(sighting)
		}
	}
}

// unmanaged reports no arguments: they are a prompt that nobody asked to have recorded.
func (s *Service) unmanaged(e *ebpf.Event) {
	// A script has its interpreter in front. agentctl itself asks for versions.
	if n := len(e.Args); !e.Cut && n > 1 && n <= 3 && e.Args[n-1] == "--version" {
		return
	}
	kept := s.launches[e.User]
	if slices.ContainsFunc(kept, func(l *launch) bool {
		return l.Program == e.Program && time.Since(l.Time) < sameLaunch
	}) {
		return
	}
	slog.Warn("a harness was started outside agentctl run", "harness", e.Program, "uid", e.User, "pid", e.PID)
	l := &launch{
		Observation: action.Observation{
			Kind: action.SawUnmanaged, PID: e.PID, Program: e.Program, Target: e.Target, Time: time.Now(),
		},
	}
	s.launches[e.User] = append(kept[max(len(kept)-MaxBacklog+1, 0):], l)
	for _, sub := range s.subscribers {
		s.tellLaunches(sub)
	}
}

func (s *Service) tellLaunches(sub *subscriber) {
	for _, l := range s.launches[sub.user] {
		if !slices.Contains(l.told, sub.account) && sub.send(api.Sighting{Observation: l.Observation}) {
			l.told = append(l.told, sub.account)
		}
	}
}

// tend sends the summaries, and takes the costly probes away while nothing is watched.
func (s *Service) tend(ctx context.Context) {
	for tick := time.Tick(SummaryInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.attaching.Lock()
		s.mu.Lock()
		for _, t := range s.trees {
			for _, w := range t.watches {
				s.summarise(w)
			}
		}
		idle := len(s.trees) == 0 && time.Since(s.lastWatched) > SummaryInterval
		s.mu.Unlock()
		if idle {
			s.Kernel.Detach()
		}
		s.attaching.Unlock()
	}
}
