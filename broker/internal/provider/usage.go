package provider

import (
	"slices"
	"strconv"

	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

// A tariff names the members of a usage object that add up to each total.
// Input counts cached tokens too, and output counts reasoning.
type tariff struct{ input, output []string }

var (
	messagesTariff = tariff{
		[]string{"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"}, []string{"output_tokens"},
	}
	chatTariff   = tariff{[]string{"prompt_tokens", "prompt_eval_count"}, []string{"completion_tokens", "eval_count"}}
	plainTariff  = tariff{[]string{"input_tokens"}, []string{"output_tokens"}}
	geminiTariff = tariff{
		[]string{"promptTokenCount", "toolUsePromptTokenCount"}, []string{"candidatesTokenCount", "thoughtsTokenCount"},
	}
)

// count notes a usage object. Providers report running totals, so the highest stands.
func (g *Gate) count(usage value, t *tariff) {
	var u action.Usage
	for key, member := range usage.Members() {
		if member.Kind() != rawjson.Number {
			continue
		}
		tokens, _ := strconv.ParseFloat(string(member.Bytes()), 64)
		n := int64(min(max(tokens, 0), 1<<40))
		switch name := string(nameOf(key)); {
		case slices.Contains(t.input, name):
			u.Input += n
		case slices.Contains(t.output, name):
			u.Output += n
		}
	}
	g.usage = action.Usage{Input: max(g.usage.Input, u.Input), Output: max(g.usage.Output, u.Output)}
}

// TakeUsage returns the tokens reported since it was last called.
func (g *Gate) TakeUsage() action.Usage {
	u := g.usage
	g.usage = action.Usage{}
	return u
}
