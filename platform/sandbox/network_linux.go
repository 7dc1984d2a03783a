package sandbox

import (
	"context"
	"net"

	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sandbox/network"
)

// connectNetwork has the guard take the command's connections to the gateway's listener.
func (k *keeper) connectNetwork(config *guard.Config) (err error) {
	if k.Nested { // the outer guard sees the calls, and serves only its own network
		return nil
	}
	k.network, err = network.Start(k.gateway, func(port uint16) { k.send(event{Serving: port}) })
	if err == nil {
		config.Connect, config.Bound = k.network.Connect, k.network.Bound
	}
	return err
}

func (k *keeper) sendGatewayListener() error {
	config := net.ListenConfig{}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", "127.0.0.1:0")
	tcp, _ := listener.(*net.TCPListener)
	if err == nil {
		k.gateway = tcp.Addr().(*net.TCPAddr).AddrPort()
	}
	return sendSocket(k.sockets, tcp, err)
}
