package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/trail"
	"agentctl/broker/action"
	"agentctl/broker/audit"
)

// filterFlags adds the flags that choose records.
func filterFlags(cmd *cobra.Command) *trail.Filter {
	f, flags := new(trail.Filter), cmd.Flags()
	flags.Func("decision", "only records whose `DECISION` is allow, ask or deny",
		oneOf(&f.Decision, action.Allow, action.Ask, action.Deny))
	flags.Func("event", "only this `EVENT`, such as decision, approval or credential", oneOf(&f.Event, audit.Events()...))
	flags.StringVar(&f.Run, "run", "", "only the run whose `ID` starts so")
	flags.StringVar(&f.Rule, "rule", "", "only what this `RULE` decided")
	flags.StringVar(&f.Tool, "tool", "", "only calls of this `TOOL`")
	flags.StringVar(&f.Text, "grep", "", "only records with `TEXT` in the action, reason or note")
	flags.Func("host", "only records about this `HOST`", func(s string) error {
		f.Host = strings.TrimSuffix(strings.ToLower(s), ".")
		return nil
	})
	flags.Func("since", "only from `TIME` on: 90m, 7d, 2027-01-31 or '2027-01-31 14:00'", moment(&f.Since))
	flags.Func("until", "only before `TIME`", moment(&f.Until))
	return f
}

func oneOf[T ~string](value *T, choices ...T) func(string) error {
	return func(s string) error {
		*value = T(strings.ToLower(s))
		if !slices.Contains(choices, *value) {
			return fmt.Errorf("it is not one of %v", choices)
		}
		return nil
	}
}

// moment parses an age, or a time that is local unless it has a zone.
func moment(t *time.Time) func(string) error {
	return func(s string) (err error) {
		if age, err := time.ParseDuration(s); err == nil {
			*t = time.Now().Add(-age.Abs())
			return nil
		}
		if days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16); err == nil && strings.HasSuffix(s, "d") {
			*t = time.Now().AddDate(0, 0, -int(days))
			return nil
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
			if *t, err = time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), time.Local); err == nil {
				return nil
			}
		}
		return errors.New("it is neither an age such as 90m or 7d, nor a time such as '2027-01-31 14:00'")
	}
}
