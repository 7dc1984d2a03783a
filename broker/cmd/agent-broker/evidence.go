package main

import (
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/evidence"
	"agentctl/broker/internal/server"
)

func init() { features = append(features, wireEvidence) }

func wireEvidence(b *core.Broker, srv *server.Server) error {
	store, err := evidence.Wire(b, srv)
	if err == nil {
		rehearsal = store.Rehearse
	}
	return err
}
