package config

import (
	"cmp"
	"errors"

	"agentctl/broker/api"
)

// Undo bounds what is kept so that changes can be undone. Zero is the default.
type Undo struct {
	Days int     `json:"days,omitzero"`
	GiB  float64 `json:"gib,omitzero"`
	// AskGiB is the size past which copying one file is a question.
	AskGiB float64 `json:"ask_gib,omitzero"`
}

// Limits fills in the defaults.
func (u Undo) Limits() api.UndoLimits {
	bytes := func(gib float64) int64 { return max(int64(gib*(1<<30)), 1) }
	return api.UndoLimits{Days: cmp.Or(u.Days, 14), Bytes: bytes(cmp.Or(u.GiB, 5)), CopyBytes: bytes(cmp.Or(u.AskGiB, 1))}
}

func (u Undo) check() error {
	if min(float64(u.Days), u.GiB, u.AskGiB) < 0 || max(float64(u.Days), u.GiB, u.AskGiB) > 100_000 {
		return At("/undo", errors.New("each limit must be between 0 and 100,000"))
	}
	return nil
}
