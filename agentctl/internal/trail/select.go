package trail

import (
	"context"
	"errors"
	"time"

	"agentctl/broker/audit"
)

// followInterval is how often a followed chain is looked at.
const followInterval = 100 * time.Millisecond

// A Selection writes the records that a filter keeps.
type Selection struct {
	Filter Filter
	// Format renders a record, and is called from several goroutines. If it is
	// nil, the record's own line of JSON is written.
	Format func(*audit.Record) []byte
	// Write takes each rendered record, in order.
	Write func([]byte) error
	// Skipped is told of each line that is not a record.
	Skipped func(error)
}

// Last returns the place from which the chain holds just n records that the
// filter keeps, and whether there are earlier ones.
func (s *Selection) Last(chain *audit.Chain, n int) (from audit.Position, more bool, err error) {
	maybe := s.Filter.Prefilter()
	for line, err := range chain.Backward() {
		if err != nil {
			return from, false, err
		}
		if line.Torn || !maybe(line.Text) {
			continue
		}
		if r, err := line.Decode(); err == nil && s.Filter.Match(r) {
			n--
			if n < 0 {
				return line.End, true, nil
			}
		}
	}
	return from, false, nil
}

// Copy writes what follows from, and returns the place that it reached.
func (s *Selection) Copy(chain *audit.Chain, from audit.Position) (audit.Position, error) {
	type rendered struct {
		text []byte
		end  audit.Position
		err  error
	}
	maybe, verbatim := s.Filter.Prefilter(), s.Format == nil && s.Filter == Filter{}
	render := func(line audit.Line) (out rendered, keep bool) {
		out.end = line.End
		if line.Torn || !maybe(line.Text) {
			return out, !line.Torn
		}
		var r *audit.Record
		if !verbatim || !line.Framed() {
			r, out.err = line.Decode()
			if out.err != nil || !s.Filter.Match(r) {
				return out, true
			}
		}
		if s.Format != nil {
			out.text = s.Format(r)
		} else {
			out.text = audit.Printable(line.Text)
		}
		return out, true
	}
	for out, err := range audit.Map(chain, from, render) {
		switch {
		case errors.Is(out.err, audit.ErrNewer):
			err = out.err
		case out.err != nil:
			s.Skipped(out.err)
		case out.text != nil:
			err = s.Write(out.text)
		}
		if err != nil {
			return from, err
		}
		from = out.end
	}
	return from, nil
}

// Follow keeps copying as the store grows, until ctx ends. It calls idle each
// time that it has caught up.
func (s *Selection) Follow(ctx context.Context, store audit.Store, from audit.Position, idle func() error) error {
	for {
		chain, err := audit.Open(store)
		if err != nil {
			return err
		}
		if from, err = s.Copy(chain, from); err != nil {
			return err
		}
		if err := idle(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
	}
}
