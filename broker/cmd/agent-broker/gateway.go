package main

import (
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/gateway"
	"agentctl/broker/internal/server"
)

// rehearsal is set by the feature that verifies integrations, in any order.
var rehearsal gateway.Rehearsal

func init() { features = append(features, wireGateway) }

func wireGateway(b *core.Broker, _ *server.Server) error {
	g, err := gateway.New(b, egress.Machine(), &rehearsal)
	if err != nil {
		return err
	}
	b.Gateway, b.Engine.Describe = g, g.Describe
	return nil
}
