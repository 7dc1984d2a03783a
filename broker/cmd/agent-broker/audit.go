package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/otlp"
	"agentctl/broker/internal/server"
	"agentctl/systemd"
)

// serveChain lets the operator read the chain.
func serveChain(b *core.Broker, srv *server.Server) {
	dir := audit.Dir{Layout: b.Dirs}
	server.Handle(srv, api.AuditIndex, func(*server.Peer, api.None) (api.ChainIndex, error) {
		index, err := dir.Index()
		result := api.ChainIndex{Key: index.Key, Head: index.Head}
		for _, file := range index.Files {
			result.Files = append(result.Files, api.ChainRange{Name: file.Name, Size: file.Size})
		}
		return result, err
	})
	server.Handle(srv, api.AuditRead, func(_ *server.Peer, want api.ChainRange) (api.ChainBytes, error) {
		f, err := dir.Open(want.Name)
		if err != nil {
			return api.ChainBytes{}, err
		}
		defer f.Close()
		data := make([]byte, min(max(want.Size, 0), api.MaxChainRead))
		n, err := f.ReadAt(data, want.Offset)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return api.ChainBytes{Data: data[:n]}, err
	})
	server.Handle(srv, api.AuditRange, func(_ *server.Peer, period api.Period) (api.ChainBytes, error) {
		head, err := dir.SealRange(period.Since, period.Until)
		return api.ChainBytes{Data: head}, err
	})
	server.Handle(srv, api.AuditPrune, func(_ *server.Peer, period api.Period) (api.Dropped, error) {
		return prune(b, period.Until)
	})
}

// prune keeps what the administrator wants kept, and what a collector has yet to take.
func prune(b *core.Broker, before time.Time) (dropped api.Dropped, err error) {
	days, err := b.Engine.KeepDays()
	if err != nil {
		return dropped, err
	}
	if days > 0 && before.After(time.Now().AddDate(0, 0, -days)) {
		return dropped, api.Errorf(api.Denied, "the administrator keeps records for %d days", days).
			WithHint(fmt.Sprintf("drop only older ones: agentctl audit prune --before %dd", days))
	}
	keepFrom := ""
	if b.Config().OTLP.Endpoint != "" {
		keepFrom = otlp.Undelivered(audit.Dir{Layout: b.Dirs})
	}
	files, err := b.Journal.Prune(before, keepFrom)
	for _, file := range files {
		dropped.Files++
		dropped.Bytes += file.Size
	}
	return dropped, err
}

// exportHeads sends each signed head on to the collector and to journald.
func exportHeads(b *core.Broker) {
	exporter := &otlp.Exporter{Dir: audit.Dir{Layout: b.Dirs}, Config: b.Config, Pause: time.Second,
		Outage: func(err error) {
			_ = b.Engine.Note(nil, audit.Record{
				Event: audit.EventWarning, Claim: audit.Observed,
				Note: "records are not reaching the collector, and will be sent when they can: " + err.Error(),
			})
		}}
	b.Journal.OnHead(func(head audit.Head) { exporter.Send(b.Context, head) })
	if systemd.Journaled() {
		b.Journal.OnHead(func(head audit.Head) { journaldHead(b, head) })
	}
}

// headInterval keeps a busy broker well within journald's rate limit.
const headInterval = time.Second

// journaldHead pauses after it has sent a head. The newest one waits meanwhile.
func journaldHead(b *core.Broker, head audit.Head) {
	if err := systemd.SendHead(b.Dirs.State, head.Line); err != nil {
		slog.Warn("a signed head did not reach journald", "error", err)
	}
	select {
	case <-time.After(headInterval):
	case <-b.Context.Done():
	}
}
