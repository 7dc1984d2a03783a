package main

import (
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/server"
	"agentctl/broker/internal/vmhost"
	"agentctl/platform/vsock"
)

func init() { features = append(features, wireVsock) }

func wireVsock(b *core.Broker, srv *server.Server) error {
	vmhost.Wire(b, srv, vsock.Listen)
	return nil
}
