// Package budget counts and prices the tokens that providers report, and says when
// a run or a day has used what config.json allows.
package budget

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/config"
	"agentctl/broker/internal/authority"
	"agentctl/broker/models"
	"agentctl/broker/store"
)

const warnPercent = 80

// usage is usage.json: what one local day has used. It is written only while a
// daily budget is set.
type usage struct {
	Day     string  `json:"day"`
	Tokens  int64   `json:"tokens"`
	Dollars float64 `json:"dollars,omitzero"`
}

// A Budget is safe for concurrent use.
type Budget struct {
	file   store.File[usage]
	config *config.Watched[config.Config]

	storing sync.Mutex

	mu    sync.Mutex
	today usage
	// unpriced has what each outermost run has used of models without a price.
	unpriced authority.Slot[map[string]action.Usage]
}

// Open continues the count that is kept at path.
func Open(path string, cfg *config.Watched[config.Config]) (*Budget, error) {
	file := store.File[usage]{Path: path, Version: 1, Remedy: "remove it to count today's tokens from zero"}
	today, err := file.Read()
	return &Budget{file: file, config: cfg, today: today}, err
}

// terms are those of the last config that loaded. One always has.
func (b *Budget) terms() (config.Budgets, models.Prices) {
	cfg, _ := b.config.Get()
	if inDollars(cfg.Budgets) && cfg.Fixes("budgets") && !cfg.Fixes("prices") {
		return cfg.Budgets, nil // a user's prices would lift the administrator's budget
	}
	return cfg.Budgets, cfg.Prices
}

func inDollars(limits config.Budgets) bool {
	return limits.DollarsPerRun > 0 || limits.DollarsPerDay > 0
}

// add counts against today, and returns today's total.
func (b *Budget) add(tokens int64, dollars float64) usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if day := time.Now().Format(time.DateOnly); day != b.today.Day {
		b.today = usage{Day: day}
	}
	b.today.Tokens += tokens
	b.today.Dollars += dollars
	return b.today
}

// Today is the tokens that providers have reported since local midnight, and what those with a price cost.
func (b *Budget) Today() (tokens int64, dollars float64) {
	today := b.add(0, 0)
	return today.Tokens, today.Dollars
}

// Store keeps today's count, if a daily budget needs it.
func (b *Budget) Store() error {
	if limits, _ := b.terms(); limits.TokensPerDay == 0 && limits.DollarsPerDay == 0 {
		return nil
	}
	b.storing.Lock()
	defer b.storing.Unlock()
	return b.file.Write(b.add(0, 0))
}

// A gauge is one budget, with how much of it is used, and how much of that by the latest reply.
type gauge struct {
	whose, key, remedy  string
	limit, used, latest float64
	spell               func(float64) string
}

func gauges(limits config.Budgets, run action.Usage, day usage, latest action.Usage) [4]gauge {
	const inRun, inDay, restart, wait = "this run's", "today's", "start a new run", "wait for midnight"
	tokens, more := func(n float64) string { return fmt.Sprintf("%.0f tokens", n) }, float64(latest.Total())
	return [...]gauge{
		{inRun, "tokens_per_run", restart, float64(limits.TokensPerRun), float64(run.Total()), more, tokens},
		{inDay, "tokens_per_day", wait, float64(limits.TokensPerDay), float64(day.Tokens), more, tokens},
		{inRun, "dollars_per_run", restart, limits.DollarsPerRun, run.Dollars, latest.Dollars, action.Dollars},
		{inDay, "dollars_per_day", wait, limits.DollarsPerDay, day.Dollars, latest.Dollars, action.Dollars},
	}
}

// Exceeded says which budget stops the run's next model request, if one does.
func (b *Budget) Exceeded(run *authority.Run) string {
	limits, prices := b.terms()
	if limits == (config.Budgets{}) {
		return ""
	}
	if model := b.reprice(run.Root(), prices); model != "" && inDollars(limits) {
		return fmt.Sprintf(`a budget is set in dollars, and the model %q has no price; `+
			`add it to "prices" in config.json`, model)
	}
	for _, g := range gauges(limits, run.Root().Tally.Summary().Usage, b.add(0, 0), action.Usage{}) {
		if g.limit > 0 && g.used >= g.limit {
			return fmt.Sprintf("%s budget of %s is used; %s, or raise budgets.%s in config.json",
				g.whose, g.spell(g.limit), g.remedy, g.key)
		}
	}
	return ""
}

// reprice charges a run for the models that have been given a price since it used
// them. It returns one that still has none, or "".
func (b *Budget) reprice(root *authority.Run, prices models.Prices) (unpriced string) {
	var dollars float64
	var tokens int64
	b.mu.Lock()
	waiting := *b.unpriced.Of(root)
	for model, used := range waiting {
		price, ok := prices.Of(model)
		if !ok {
			unpriced = model
			continue
		}
		dollars, tokens = dollars+price.Dollars(used), tokens+used.Total()
		delete(waiting, model)
	}
	b.mu.Unlock()
	b.add(0, dollars)
	root.Tally.Update(func(s *api.Summary) { s.Usage.Add(action.Usage{Dollars: dollars, Unpriced: -tokens}) })
	return unpriced
}

func (b *Budget) keepUnpriced(root *authority.Run, u action.Usage) {
	const most = 64 // a server may make up a name for each reply
	b.mu.Lock()
	defer b.mu.Unlock()
	waiting := b.unpriced.Of(root)
	if *waiting == nil {
		*waiting = map[string]action.Usage{}
	}
	if sum, known := (*waiting)[u.Model]; known || len(*waiting) < most {
		sum.Add(u)
		(*waiting)[u.Model] = sum
	}
}

// Count prices what a provider reported, and adds it to the run, the runs around it and
// the day. It returns what was counted, and what the run's user should be told.
func (b *Budget) Count(run *authority.Run, used action.Usage) (counted action.Usage, warnings []string) {
	used.Input, used.Output = max(used.Input, 0), max(used.Output, 0)
	if used.Total() == 0 {
		return used, nil
	}
	limits, prices := b.terms()
	used.Model = cmp.Or(used.Model, "unnamed")
	if price, ok := prices.Of(used.Model); ok {
		used.Dollars = price.Dollars(used)
	} else {
		used.Unpriced = used.Total()
		b.keepUnpriced(run.Root(), used)
	}
	var inRun action.Usage
	for r := range run.Lineage() {
		r.Tally.Update(func(s *api.Summary) {
			s.Usage.Add(used)
			inRun = s.Usage
		})
	}
	for _, g := range gauges(limits, inRun, b.add(used.Total(), used.Dollars), used) {
		if mark := g.limit * warnPercent / 100; g.limit > 0 && g.used >= mark && g.used-g.latest < mark {
			warnings = append(warnings,
				fmt.Sprintf("%d%% of %s budget is used: %s of %s", warnPercent, g.whose, g.spell(g.used), g.spell(g.limit)))
		}
	}
	return used, warnings
}
