package models

import (
	"cmp"
	"regexp"
	"strings"
	"sync"

	"agentctl/broker/action"
)

// A Price is in US dollars for a million tokens. Cached and CacheWrite, if zero, are the same as Input.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
}

// prices has each price with its models, spelled as plainName spells them. docs/providers.md dates them.
var prices = []struct {
	Price
	models string
}{
	{Price{8, 40, 0.2, 10}, "claude-fable-5-2"},
	{Price{10, 50, 0.25, 12.5}, "claude-fable-5-1 claude-mythos-5-1"},
	{Price{10, 50, 1, 12.5}, "claude-fable-5 claude-mythos-5 gpt-6-astra"},
	{Price{4, 20, 0.2, 5}, "claude-opus-5-6 claude-opus-5-5"},
	{Price{5, 25, 0.5, 6.25}, "claude-opus-5 claude-opus-4-8 claude-opus-4-7 claude-opus-4-6 claude-opus-4-5"},
	{Price{15, 75, 1.5, 18.75}, "claude-opus-4-1 claude-opus-4"},
	{Price{2, 10, 0.1, 2.5}, "claude-sonnet-5-6 claude-sonnet-5-5 gpt-6-1-sol"},
	{Price{2, 10, 0.2, 2.5}, "claude-sonnet-5 gpt-6-sol"},
	{Price{3, 15, 0.3, 3.75}, "claude-sonnet-4-6 claude-sonnet-4-5 claude-sonnet-4"},
	{Price{1, 5, 0.1, 1.25}, "claude-haiku-4-5"},
	{Price{1, 5, 0.05, 1.25}, "gpt-6-1-terra"},
	{Price{0.1, 0.5, 0.01, 0.125}, "claude-haiku-5-5 gpt-6-luna"},
	{Price{4, 20, 0.4, 5}, "gpt-5-6-sol"},
	{Price{2, 12, 0.2, 2.5}, "gpt-5-6-terra"},
	{Price{0.2, 1.2, 0.02, 0.25}, "gpt-5-6-luna"},
	{Price{5, 30, 0.5, 0}, "gpt-5-5"},
	{Price{30, 180, 0, 0}, "gpt-5-5-pro gpt-5-4-pro"},
	{Price{2.5, 15, 0.25, 0}, "gpt-5-4"},
	{Price{0.75, 4.5, 0.075, 0}, "gpt-5-4-mini"},
	{Price{0.2, 1.25, 0.02, 0}, "gpt-5-4-nano"},
	{Price{1.75, 14, 0.175, 0}, "gpt-5-3-codex gpt-5-2 gpt-5-2-codex"},
	{Price{1.25, 10, 0.125, 0}, "gpt-5-1 gpt-5-1-codex gpt-5-1-codex-max gpt-5 gpt-5-codex gemini-2-5-pro"},
	{Price{0.25, 2, 0.025, 0}, "gpt-5-1-codex-mini gpt-5-mini"},
	{Price{0.05, 0.4, 0.005, 0}, "gpt-5-nano"},
	{Price{2, 8, 0.5, 0}, "o3 gpt-4-1"},
	{Price{0.4, 1.6, 0.1, 0}, "gpt-4-1-mini"},
	{Price{2.5, 10, 1.25, 0}, "gpt-4o"},
	{Price{0.15, 0.6, 0.075, 0}, "gpt-4o-mini"},
	{Price{2, 10, 0.1, 0}, "gemini-4-argon"},
	{Price{0.75, 3.75, 0.075, 0}, "gemini-3-8-flash gemini-3-7-flash"},
	{Price{1.5, 7.5, 0.15, 0}, "gemini-3-6-flash"},
	{Price{1.5, 9, 0.15, 0}, "gemini-3-5-flash"},
	{Price{0.3, 2.5, 0.03, 0}, "gemini-3-5-flash-lite gemini-2-5-flash"},
	{Price{0.25, 1.5, 0.025, 0}, "gemini-3-1-flash-lite"},
	{Price{2, 12, 0.2, 0}, "gemini-3-1-pro-preview gemini-3-1-pro-preview-customtools gemini-3-pro-preview"},
	{Price{0.5, 3, 0.05, 0}, "gemini-3-flash-preview"},
}

var builtIn = sync.OnceValue(func() map[string]Price {
	table := map[string]Price{}
	for _, row := range prices {
		for model := range strings.FieldsSeq(row.models) {
			table[model] = row.Price
		}
	}
	return table
})

// decoration is what clouds and routers put around a model's name: a path, a region and maker, a date, a revision.
var decoration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*/)?([a-z-]+\.)*|([-@]20\d\d-?\d\d-?\d\d)?(-v\d+(:\d+)?)?(-latest|\[1m\])?$`)
})

func plainName(model string) string {
	return strings.ReplaceAll(decoration().ReplaceAllString(strings.ToLower(model), ""), ".", "-")
}

// Prices are the user's own, by model. They come before the built-in ones.
type Prices map[string]Price

// Of finds a model's price. A name that only resembles a known one has none.
func (own Prices) Of(model string) (Price, bool) {
	if price, ok := own[model]; ok {
		return price, true
	}
	plain, first := plainName(model), ""
	for name := range own {
		if plainName(name) == plain && (first == "" || name < first) {
			first = name
		}
	}
	if first != "" {
		return own[first], true
	}
	price, ok := builtIn()[plain]
	return price, ok
}

// Dollars is what u costs at this price. A write that is cached for an hour costs twice the input price.
func (p Price) Dollars(u action.Usage) float64 {
	return (float64(u.Input-u.Cached-u.CacheWrites)*p.Input +
		float64(u.Cached)*cmp.Or(p.Cached, p.Input) +
		float64(u.CacheWrites-u.HourWrites)*cmp.Or(p.CacheWrite, p.Input) +
		float64(u.HourWrites)*2*p.Input +
		float64(u.Output)*p.Output) / 1e6
}
