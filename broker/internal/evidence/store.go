// Package evidence keeps what the broker has seen for itself of each tool:
// managed launches, exercises of the model-bound path, and trials of the managed
// rules. Clients can add only bypasses and failures, which lower a level.
package evidence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/harness"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/level"
	"agentctl/broker/store"
	"agentctl/helper/managed"
)

const (
	// pulse bounds how far off a killed broker's time of ending can be.
	pulse = 5 * time.Second
	// quiet is how long a repeated report goes unrecorded. A hook makes one for every call.
	quiet = time.Minute

	storeVersion = 1
)

// stored is evidence.json, in the broker's state.
type stored struct {
	Tools map[string]level.Observed `json:"tools"`
}

// A Store is one broker's evidence.
type Store struct {
	broker *core.Broker
	ca     []byte
	tree   managed.Tree
	trials authority.Slot[attempt]

	mu    sync.Mutex
	tools map[string]level.Observed
	open  map[string]*exercise
}

// Open loads the evidence and starts the heartbeat. ca is the gateway's certificate, in PEM.
func Open(b *core.Broker, ca []byte) (*Store, error) {
	s := &Store{
		broker: b, ca: ca, tree: managed.System,
		tools: map[string]level.Observed{}, open: map[string]*exercise{},
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	s.publish()
	go s.beat(b.Context)
	return s, nil
}

// Serve adds the methods of evidence.
func (s *Store) Serve(srv *server.Server) {
	server.Handle(srv, api.EvidenceReport, func(p *server.Peer, r api.BypassReport) (api.None, error) {
		return api.None{}, s.report(srv.Within(p), r)
	})
	server.Handle(srv, api.EvidenceStatus, func(_ *server.Peer, t api.Tool) (level.Observed, error) {
		return s.status(t.Tool), nil
	})
	server.Handle(srv, api.BeginExercise, func(p *server.Peer, spec api.ExerciseSpec) (api.Exercise, error) {
		return s.begin(p.Context(), spec)
	})
	server.Handle(srv, api.FinishExercise, func(_ *server.Peer, end api.ExerciseEnd) (level.Result, error) {
		return s.finish(end)
	})
}

// ServedSettings notes that the one harness with managed settings was sent settings by its server.
func (s *Store) ServedSettings(run *authority.Run) error {
	i := slices.IndexFunc(harness.All(), func(h *harness.Harness) bool { return h.Managed != nil })
	return s.report(run, api.BypassReport{Tool: harness.All()[i].Name, Bypasses: []level.Bypass{level.ServerManaged}})
}

// Close notes when the broker ended.
func (s *Store) Close() { s.touch() }

func (s *Store) file() store.File[stored] {
	return store.File[stored]{Path: filepath.Join(s.broker.Dirs.State, "evidence.json"), Version: storeVersion}
}

// load starts afresh from a damaged file: with no evidence, nothing is claimed.
func (s *Store) load() error {
	file, err := s.file().Read()
	switch {
	case api.Is(err, api.Incompatible):
		return err
	case err != nil:
		slog.Warn("earlier evidence is lost", "error", err)
	}
	maps.Copy(s.tools, file.Tools)
	return nil
}

// keep stores a tool's evidence. If it cannot, it drops the file, so that a
// restart does not bring back a level that has fallen since. The caller holds mu.
func (s *Store) keep(tool string, o level.Observed) {
	s.tools[tool] = o
	if err := s.file().Write(stored{s.tools}); err != nil {
		slog.Warn("evidence will not outlast this broker", "error", errors.Join(err, os.Remove(s.file().Path)))
	}
}

// record puts evidence in the chain.
func (s *Store) record(run *authority.Run, format string, args ...any) error {
	return s.broker.Engine.Note(run, audit.Record{
		Event: audit.EventEvidence, Claim: audit.Observed, Note: fmt.Sprintf(format, args...),
	})
}

// RunStarted observes a managed launch. A nested run is an agent's doing, and a
// script may never start the tool, so neither is evidence, though their bypasses count.
func (s *Store) RunStarted(run *authority.Run, _ *api.RunInfo) error {
	spec := &run.Spec
	switch {
	case run.Machine != "":
		return nil // it says nothing of this machine's tools
	case spec.Exercise != "":
		return s.join(run)
	case harness.Named(spec.Harness) == nil:
		return nil
	case run.Parent == nil && spec.Hooked:
		if err := s.record(run, "%s: a managed launch", spec.Harness); err != nil {
			return err
		}
		s.mu.Lock()
		o := s.tools[spec.Harness]
		o.Launch, o.Bypasses = level.Launch{Time: time.Now(), Profile: run.Profile, Confined: run.Confined}, nil
		if !run.Confined {
			o.Unconfined = o.Launch.Time
		}
		s.keep(spec.Harness, o)
		s.publish()
		s.mu.Unlock()
	}
	return s.report(run, api.BypassReport{Tool: spec.Harness, Bypasses: spec.Bypasses})
}

// report notes bypasses, which stand until the tool's next managed launch.
func (s *Store) report(run *authority.Run, r api.BypassReport) error {
	if harness.Named(r.Tool) == nil || slices.ContainsFunc(r.Bypasses, func(b level.Bypass) bool {
		return b.Text() == ""
	}) {
		return api.Errorf(api.Usage, "a report must name a known tool and known bypasses")
	}
	where := "reported by the installed hook"
	if run != nil {
		if root := run.Root(); root.Spec.Exercise != "" || root.Machine != "" {
			return nil // a trial uses them on purpose, and a VM has tools of its own
		}
		where = "in run " + run.ID
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range r.Bypasses {
		o, same := s.tools[r.Tool], func(seen level.Sighting) bool { return seen.Bypass == b }
		if i := slices.IndexFunc(o.Bypasses, same); i >= 0 && time.Since(o.Bypasses[i].Time) < quiet {
			continue
		}
		o.Bypasses = append(slices.DeleteFunc(slices.Clone(o.Bypasses), same),
			level.Sighting{Bypass: b, Where: where, Time: time.Now()})
		s.keep(r.Tool, o)
		if err := s.record(run, "%s: a bypass: %s", r.Tool, b.Text()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) status(tool string) level.Observed {
	s.mu.Lock()
	o := s.tools[tool]
	s.mu.Unlock()
	o.Configuration = s.configuration()
	if level.HasManaged(tool) {
		o.Managed = readManaged(s.tree)
	}
	return o
}

// publish writes the heartbeat. The caller holds mu, or is alone.
func (s *Store) publish() {
	beat := api.Heartbeat{Version: storeVersion, Launches: map[string]time.Time{}}
	for tool, o := range s.tools {
		beat.Launches[tool] = o.Launch.Time
	}
	data, err := json.Marshal(beat)
	if err == nil {
		err = os.WriteFile(api.HeartbeatFile(s.broker.Dirs), data, 0o644) // advice only, so not synced
	}
	if err != nil {
		slog.Warn("no heartbeat", "error", err)
	}
}

func (s *Store) touch() {
	_ = os.Chtimes(api.HeartbeatFile(s.broker.Dirs), time.Time{}, time.Now()) // publish has said why it cannot
}

func (s *Store) beat(ctx context.Context) {
	for tick := time.Tick(pulse); ; s.touch() {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
