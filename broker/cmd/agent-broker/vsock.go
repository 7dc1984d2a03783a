package main

import (
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/machine"
	"agentctl/broker/internal/server"
	"agentctl/platform/vsock"
)

func init() { features = append(features, wireVsock) }

func wireVsock(b *core.Broker, srv *server.Server) error {
	machine.Wire(b, srv, vsock.Listen)
	return nil
}
