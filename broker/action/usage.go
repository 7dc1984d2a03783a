package action

import "fmt"

// Usage is the tokens that a provider reported for a reply, or their sum, and what they cost.
type Usage struct {
	// Model is empty in a sum.
	Model string `json:"model,omitzero"`
	// Input is all that the model read. Cached of it came from the provider's cache, and
	// CacheWrites went into it, HourWrites of those for an hour. The rest was new.
	Input       int64 `json:"input_tokens"`
	Cached      int64 `json:"cached_tokens,omitzero"`
	CacheWrites int64 `json:"cache_write_tokens,omitzero"`
	HourWrites  int64 `json:"cache_write_1h_tokens,omitzero"`
	Output      int64 `json:"output_tokens"`
	// Dollars is what the tokens cost, but for the Unpriced ones, whose model has no known price.
	Dollars  float64 `json:"dollars,omitzero"`
	Unpriced int64   `json:"unpriced_tokens,omitzero"`
}

// Total is input plus output.
func (u Usage) Total() int64 { return u.Input + u.Output }

// Add adds more to a sum. Tokens that were recorded without a model or a price are unpriced.
func (u *Usage) Add(more Usage) {
	u.Input += more.Input
	u.Cached += more.Cached
	u.CacheWrites += more.CacheWrites
	u.HourWrites += more.HourWrites
	u.Output += more.Output
	u.Dollars += more.Dollars
	u.Unpriced += more.Unpriced
	if more.Model == "" && more.Dollars == 0 && more.Unpriced == 0 {
		u.Unpriced += more.Total()
	}
}

// Cost is what the tokens cost, for a person to read. It is "" if there were none.
func (u Usage) Cost() string {
	switch {
	case u.Total() == 0:
		return ""
	case u.Unpriced == 0:
		return Dollars(u.Dollars)
	case u.Dollars == 0:
		return fmt.Sprintf("%d unpriced tokens", u.Unpriced)
	}
	return fmt.Sprintf("%s and %d unpriced tokens", Dollars(u.Dollars), u.Unpriced)
}

// Dollars spells an amount so that a small one does not look like nothing.
func Dollars(amount float64) string {
	if amount > 0 && amount < 0.01 {
		return fmt.Sprintf("$%.4f", max(amount, 0.0001))
	}
	return fmt.Sprintf("$%.2f", amount)
}
