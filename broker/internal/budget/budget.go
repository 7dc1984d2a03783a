// Package budget counts the tokens that providers report, and says when a run or
// a day has used what config.json allows.
package budget

import (
	"fmt"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/store"
)

const warnPercent = 80

// usage is usage.json: the tokens of one local day. It is written only while a
// daily budget is set.
type usage struct {
	Day    string `json:"day"`
	Tokens int64  `json:"tokens"`
}

// A Budget is safe for concurrent use.
type Budget struct {
	file   store.File[usage]
	config *config.Watched[config.Config]

	mu    sync.Mutex
	today usage
}

// Open continues the count that is kept at path.
func Open(path string, cfg *config.Watched[config.Config]) (*Budget, error) {
	file := store.File[usage]{Path: path, Version: 1, Remedy: "remove it to count today's tokens from zero"}
	today, err := file.Read()
	return &Budget{file: file, config: cfg, today: today}, err
}

// limits are those of the last config that loaded. One always has.
func (b *Budget) limits() config.Budgets {
	cfg, _ := b.config.Get()
	return cfg.Budgets
}

// add counts tokens against today, and returns today's total.
func (b *Budget) add(tokens int64, keep bool) (total int64, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if day := time.Now().Format(time.DateOnly); day != b.today.Day {
		b.today.Day, b.today.Tokens = day, 0
	}
	b.today.Tokens += tokens
	if keep {
		err = b.file.Write(b.today)
	}
	return b.today.Tokens, err
}

// Exceeded says which budget stops the run's next model request, if one does.
func (b *Budget) Exceeded(run *authority.Run) string {
	limits := b.limits()
	if limit := limits.TokensPerRun; limit > 0 && run.Root().Tally.Summary().Usage.Total() >= limit {
		return fmt.Sprintf("this run has used its budget of %d tokens; "+
			"start a new run, or raise budgets.tokens_per_run in config.json", limit)
	}
	if limit := limits.TokensPerDay; limit > 0 {
		if total, _ := b.add(0, false); total >= limit {
			return fmt.Sprintf("today's budget of %d tokens is used; "+
				"wait for midnight, or raise budgets.tokens_per_day in config.json", limit)
		}
	}
	return ""
}

// Today is the tokens that providers have reported since local midnight.
func (b *Budget) Today() int64 {
	total, _ := b.add(0, false)
	return total
}

// Count adds what a provider reported to the run, the runs around it and the day.
// It returns what was counted, and what the run's user should be told.
func (b *Budget) Count(run *authority.Run, cost action.Usage) (counted action.Usage, warnings []string) {
	const most = 1 << 40 // keeps a lying server from overflowing the sums
	cost = action.Usage{Input: min(max(cost.Input, 0), most), Output: min(max(cost.Output, 0), most)}
	if cost.Total() == 0 {
		return cost, nil
	}
	var inRun int64
	for r := range run.Lineage() {
		r.Tally.Update(func(s *api.Summary) {
			s.Usage.Input += cost.Input
			s.Usage.Output += cost.Output
			inRun = s.Usage.Total()
		})
	}

	limits := b.limits()
	inDay, err := b.add(cost.Total(), limits.TokensPerDay > 0)
	if err != nil {
		warnings = append(warnings, "today's token count could not be stored: "+err.Error())
	}
	warn := func(name string, used, limit int64) {
		mark := float64(limit) * warnPercent / 100
		if float64(used) >= mark && float64(used-cost.Total()) < mark {
			warnings = append(warnings,
				fmt.Sprintf("%d%% of %s budget is used: %d of %d tokens", warnPercent, name, used, limit))
		}
	}
	warn("this run's", inRun, limits.TokensPerRun)
	warn("today's", inDay, limits.TokensPerDay)
	return cost, warnings
}
