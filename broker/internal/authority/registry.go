package authority

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"agentctl/broker/api"
)

const (
	// MaxDepth is how deeply runs can nest.
	MaxDepth = 10
	// MaxNested is how many live runs there can be below one outermost run.
	MaxNested = 256
)

// secretForm is that of rand.Text.
var secretForm = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

var errParentEnded = errors.New("its parent ended")

// A Registry is the live runs. The zero value is ready.
type Registry struct {
	// Ended is called once for each run, after its authority has gone.
	Ended func(*Run)

	mu   sync.RWMutex
	byID map[string]*Run
	// bySecret is keyed by hash, so that a lookup's time says nothing of a secret.
	bySecret map[[sha256.Size]byte]*Run
	nested   map[*Run]int
}

// Add gives run its ID and secrets, and a life that ends with ctx or its parent's.
func (g *Registry) Add(ctx context.Context, run *Run) error {
	if depth := len(slices.Collect(run.Lineage())); depth > MaxDepth {
		return api.Errorf(api.Denied, "runs are nested past the limit of %d", MaxDepth)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byID == nil {
		g.byID, g.bySecret, g.nested = map[string]*Run{}, map[[sha256.Size]byte]*Run{}, map[*Run]int{}
	}
	if g.nested[run.Root()] > MaxNested {
		return api.Errorf(api.Denied, "this run is past the limit of %d nested runs", MaxNested)
	}
	if err := g.name(run); err != nil {
		return err
	}
	run.Started, run.gone, run.noticed = time.Now(), make(chan struct{}), map[string]bool{}
	run.ctx, run.cancel = context.WithCancelCause(ctx)
	g.nested[run.Root()]++
	g.byID[run.ID], g.bySecret[hash(run.Capability)], g.bySecret[hash(run.Token)] = run, run, run

	detach := func() bool { return false }
	if run.Parent != nil {
		detach = context.AfterFunc(run.Parent.ctx, func() { run.End(errParentEnded) })
	}
	context.AfterFunc(run.ctx, func() {
		defer close(run.gone)
		detach()
		if g.Ended != nil {
			g.Ended(run)
		}
		g.remove(run)
	})
	return nil
}

// name gives run a new ID, and new secrets unless it resumes with those that its
// processes hold. The caller holds mu.
func (g *Registry) name(run *Run) error {
	run.ID, run.Capability, run.Token = NewID("r"), rand.Text(), rand.Text()
	old := run.Spec.Resume
	switch {
	case old == nil:
		return nil
	case run.Entry == nil: // every program on the machine can try secrets on the shared listeners
		return api.Errorf(api.Usage, "only a run with listeners of its own, or inside one, can be resumed")
	case !secretForm.MatchString(old.Token), !secretForm.MatchString(old.Capability), old.Token == old.Capability:
		return api.Errorf(api.Usage, "a run is resumed with the token and the capability that it was given")
	case g.bySecret[hash(old.Token)] != nil, g.bySecret[hash(old.Capability)] != nil:
		return api.Errorf(api.Denied, "a live run has that token or capability").WithHint("end it first: agentctl ps")
	}
	run.Capability, run.Token = old.Capability, old.Token
	return nil
}

func (g *Registry) remove(run *Run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.byID, run.ID)
	delete(g.bySecret, hash(run.Capability))
	delete(g.bySecret, hash(run.Token))
	g.nested[run.Root()]--
	if g.nested[run.Root()] == 0 {
		delete(g.nested, run.Root())
	}
}

func hash(secret string) [sha256.Size]byte { return sha256.Sum256([]byte(secret)) }

// Lookup returns the live run that has the gateway capability, if it was
// presented on that run's own listener. Entry is nil for the shared listener.
func (g *Registry) Lookup(capability string, entry *Run) (*Run, bool) {
	run := g.holder(capability, entry)
	if run == nil || run.Capability != capability {
		return nil, false
	}
	return run, true
}

// Asker is Lookup for the token that lets a process ask.
func (g *Registry) Asker(token string, entry *Run) (*Run, bool) {
	run := g.holder(token, entry)
	if run == nil || run.Token != token {
		return nil, false
	}
	return run, true
}

func (g *Registry) holder(secret string, entry *Run) *Run {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if run := g.bySecret[hash(secret)]; run != nil && run.Entry == entry && run.Alive() {
		return run
	}
	return nil
}

// ByID returns a live run, for review or to end it. An ID is not authority.
func (g *Registry) ByID(id string) (*Run, bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	run := g.byID[id]
	return run, run != nil && run.Alive()
}

// List returns the live runs, oldest first.
func (g *Registry) List() []*Run {
	return slices.DeleteFunc(g.all(), func(run *Run) bool { return !run.Alive() })
}

// EndAll ends every run, and waits until that has been recorded.
func (g *Registry) EndAll(cause error) {
	for _, run := range slices.Backward(g.all()) {
		run.End(cause)
		run.Wait()
	}
}

func (g *Registry) all() []*Run {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return slices.SortedFunc(maps.Values(g.byID), func(a, b *Run) int { return a.Started.Compare(b.Started) })
}
