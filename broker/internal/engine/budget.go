package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/platform/durable"
)

const (
	usageVersion = 1
	warnPercent  = 80
)

// usage is usage.json: the tokens of one local day. It is written only while a
// daily budget is set.
type usage struct {
	Version int    `json:"version"`
	Day     string `json:"day"`
	Tokens  int64  `json:"tokens"`
}

type budget struct {
	path   string
	config *config.Watched[config.Config]

	mu    sync.Mutex
	today usage
}

func openBudget(path string, cfg *config.Watched[config.Config]) (*budget, error) {
	b := &budget{path: path, config: cfg, today: usage{Version: usageVersion}}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &b.today)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, api.Errorf(api.Failed, "cannot read %s: %w", path, err).WithHint("remove it to count today's tokens from zero")
	}
	if b.today.Version != usageVersion {
		return nil, api.Errorf(api.Incompatible, "%s has version %d", path, b.today.Version).WithHint("upgrade agentctl")
	}
	return b, nil
}

// limits are those of the last config that loaded. One always has.
func (b *budget) limits() config.Budgets {
	cfg, _ := b.config.Get()
	return cfg.Budgets
}

// add counts tokens against today, and returns today's total.
func (b *budget) add(tokens int64, keep bool) (total int64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if day := time.Now().Format(time.DateOnly); day != b.today.Day {
		b.today.Day, b.today.Tokens = day, 0
	}
	if b.today.Tokens += tokens; keep {
		var data []byte
		if data, err = json.Marshal(b.today); err == nil {
			err = durable.WriteFile(b.path, data, 0o600)
		}
	}
	return b.today.Tokens, err
}

// exceeded says which budget stops a model request, if one does.
func (b *budget) exceeded(run *authority.Run, a *action.Action) string {
	if !isTraffic(a) || !marked(a, action.ModelHost) {
		return ""
	}
	limits := b.limits()
	if limit := limits.TokensPerRun; limit > 0 && run.Root().Tally.Summary().Usage.Total() >= limit {
		return fmt.Sprintf("this run has used its budget of %d tokens; start a new run, or raise budgets.tokens_per_run in config.json", limit)
	}
	if limit := limits.TokensPerDay; limit > 0 {
		if total, _ := b.add(0, false); total >= limit {
			return fmt.Sprintf("today's budget of %d tokens is used; wait for midnight, or raise budgets.tokens_per_day in config.json", limit)
		}
	}
	return ""
}

// TokensToday is what providers have reported since local midnight.
func (e *Engine) TokensToday() int64 {
	total, _ := e.budget.add(0, false)
	return total
}

// Spend counts what a reply cost against the run, the runs around it and the
// day. Ref is the request's record. The caller has the cost recorded once the
// reply is on its way, so that the client does not wait for a signature.
func (e *Engine) Spend(run *authority.Run, ref uint64, cost action.Usage) (record func()) {
	const most = 1 << 40 // keeps a lying server from overflowing the sums
	cost = action.Usage{Input: min(max(cost.Input, 0), most), Output: min(max(cost.Output, 0), most)}
	if cost.Total() == 0 {
		return func() {}
	}
	var inRun int64
	for r := range run.Lineage() {
		r.Tally.Update(func(s *api.Summary) {
			s.Usage.Input += cost.Input
			s.Usage.Output += cost.Output
			inRun = s.Usage.Total()
		})
	}

	limits := e.budget.limits()
	inDay, err := e.budget.add(cost.Total(), limits.TokensPerDay > 0)
	if err != nil {
		e.warn(run, "today's token count could not be stored: "+err.Error())
	}
	for _, b := range []struct {
		name        string
		used, limit int64
	}{{"this run's", inRun, limits.TokensPerRun}, {"today's", inDay, limits.TokensPerDay}} {
		if mark := float64(b.limit) * warnPercent / 100; float64(b.used) >= mark && float64(b.used-cost.Total()) < mark {
			e.warn(run, fmt.Sprintf("%d%% of %s budget is used: %d of %d tokens", warnPercent, b.name, b.used, b.limit))
		}
	}
	return func() {
		_ = e.Note(run, audit.Record{Event: audit.EventUsage, Claim: audit.Observed, Ref: ref, Usage: &cost})
	}
}
