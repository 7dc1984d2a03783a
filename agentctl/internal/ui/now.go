package ui

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strings"

	"agentctl/agentctl/internal/view"
	"agentctl/agentctl/internal/watch"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/rpc"
)

const (
	// earlierRecords are read back to begin the feed, and feedShown lines of it are shown.
	earlierRecords = 300
	feedShown      = 40
)

type nowView struct {
	watch.Snapshot
	While string
}

// now streams the Now view each time that it changes, with a NUL after each. For as
// long as a browser reads it, the broker counts an operator as watching.
func (s *server) now(w http.ResponseWriter, r *http.Request) {
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	while := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(s.While.String())
	var last []byte
	err := watch.Poll(ctx, s.latestRecords(ctx), func(now watch.Snapshot) {
		now.Feed = now.Feed[max(0, len(now.Feed)-feedShown):]
		slices.Reverse(now.Feed)
		var frame bytes.Buffer
		if now.Conn == nil || s.templates.ExecuteTemplate(&frame, "now", nowView{now, while}) != nil {
			stop()
			return
		}
		frame.WriteByte(0)
		if !bytes.Equal(frame.Bytes(), last) {
			last = frame.Bytes()
			_, _ = w.Write(last) // a browser that has gone ends ctx
			_ = http.NewResponseController(w).Flush()
		}
	})
	if err != nil {
		fail(w, err)
	}
}

// latestRecords returns the end of the chain, oldest first, as far as it can be read.
func (s *server) latestRecords(ctx context.Context) (records []*audit.Record) {
	chain, err := s.chain(ctx)
	if err != nil {
		return nil
	}
	for line, err := range chain.Backward() {
		if err != nil || len(records) == earlierRecords {
			break
		}
		if record, err := line.Decode(); err == nil {
			records = append(records, record)
		}
	}
	slices.Reverse(records)
	return records
}

// approve answers only the question that the page showed.
func (s *server) approve(r *http.Request, conn *rpc.Conn) (string, error) {
	answer := api.Answer{ID: r.FormValue("id"), Digest: r.FormValue("digest")}
	if answer.Digest == "" {
		return "", api.Errorf(api.Usage, "an approval needs the digest of the question as it was shown")
	}
	switch r.FormValue("for") {
	case "while":
		answer.Seconds = s.While.Seconds()
	case "always":
		answer.Always = true
	}
	given, err := api.Approve.Call(r.Context(), conn, answer)
	return "Approved " + view.Extent(given) + ".", err
}

func (s *server) deny(r *http.Request, conn *rpc.Conn) (string, error) {
	_, err := api.Deny.Call(r.Context(), conn, api.Target{ID: r.FormValue("id")})
	return "Denied.", err
}
