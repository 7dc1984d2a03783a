package provider

import (
	"cmp"
	"strconv"

	"agentctl/broker/action"
	"agentctl/broker/rawjson"
)

// longestModel bounds a model's name in a record.
const longestModel = 200

// count notes the usage object of holder, which may name the model too. The
// formats' names do not clash. Providers report running totals, so the highest stands.
func (g *Gate) count(holder, usage value) {
	if usage.Kind() != rawjson.Object {
		return
	}
	var u action.Usage
	var readBeside, writtenBeside int64 // cached tokens, in the formats that leave them out of the input
	inclusive := false
	for key, member := range usage.Members() {
		switch n := tokens(member); string(nameOf(key)) {
		case "prompt_tokens":
			u.Input, inclusive = u.Input+n, true
		case "input_tokens", "inputTokens", "inputTokenCount", "prompt_eval_count", "promptTokenCount",
			"toolUsePromptTokenCount", "total_input_tokens", "total_tool_use_tokens":
			u.Input += n
		case "output_tokens", "outputTokens", "outputTokenCount", "completion_tokens", "eval_count",
			"candidatesTokenCount", "thoughtsTokenCount", "total_output_tokens", "total_thought_tokens":
			u.Output += n
		case "cachedContentTokenCount", "total_cached_tokens":
			u.Cached = n
		case "prompt_tokens_details", "input_tokens_details":
			u.Cached, u.CacheWrites = tokens(member.Get("cached_tokens")), tokens(member.Get("cache_write_tokens"))
		case "cache_read_input_tokens", "cacheReadInputTokens", "cacheReadInputTokenCount":
			readBeside = n
		case "cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWriteInputTokenCount":
			writtenBeside = n
		case "cache_creation":
			u.HourWrites = tokens(member.Get("ephemeral_1h_input_tokens"))
		}
	}
	if !inclusive { // a server that translates may report in both ways
		u.Input += readBeside + writtenBeside
	}
	sum := &g.usage
	sum.Input, sum.Output = max(sum.Input, u.Input), max(sum.Output, u.Output)
	sum.Cached, sum.CacheWrites = max(sum.Cached, u.Cached, readBeside), max(sum.CacheWrites, u.CacheWrites, writtenBeside)
	sum.HourWrites = max(sum.HourWrites, u.HourWrites)
	if sum.Model == "" {
		sum.Model = cmp.Or(holder.Get("model").Text(), holder.Get("modelVersion").Text())
	}
}

// tokens reads a count, bounded so that a lying server cannot overflow a sum.
func tokens(v value) int64 {
	if v.Kind() != rawjson.Number {
		return 0
	}
	n, _ := strconv.ParseFloat(string(v.Bytes()), 64)
	return int64(min(max(n, 0), 1<<40))
}

// TakeUsage returns the tokens reported since it was last called. The model is the
// one that the reply names, or else the one that was asked for.
func (g *Gate) TakeUsage() action.Usage {
	u := g.usage
	g.usage = action.Usage{}
	if u.Total() == 0 {
		return action.Usage{}
	}
	u.Model = cmp.Or(u.Model, g.endpoint.model, g.Asked.Model)
	u.Model = u.Model[:min(len(u.Model), longestModel)]
	u.Cached = min(u.Cached, u.Input)
	u.CacheWrites = min(u.CacheWrites, u.Input-u.Cached)
	u.HourWrites = min(u.HourWrites, u.CacheWrites)
	return u
}
