package main

import (
	"context"
	"net"
	"net/netip"
	"os/user"
	"path/filepath"
	"strconv"

	"agentctl/broker/api"
	"agentctl/broker/internal/authority"
	"agentctl/broker/internal/ca"
	"agentctl/broker/internal/configfile"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/credentials"
	"agentctl/broker/internal/delegate"
	"agentctl/broker/internal/egress"
	"agentctl/broker/internal/evidence"
	"agentctl/broker/internal/gateway"
	"agentctl/broker/internal/gitproxy"
	"agentctl/broker/internal/mcpserver/relays"
	"agentctl/broker/internal/policyfile"
	"agentctl/broker/internal/sensorlink"
	"agentctl/broker/internal/server"
	"agentctl/broker/internal/vmhost"
	"agentctl/platform/vsock"
)

// wire constructs every feature, in order, and adds its methods. The function that
// it returns ends every run and then the features, and leaves the chain open.
func wire(b *core.Broker) (*server.Server, func(), error) {
	issuer, err := ca.Open(filepath.Join(b.Dirs.State, "gateway-ca.pem"))
	if err != nil {
		return nil, nil, err
	}
	secrets, err := credentials.Open(b)
	if err != nil {
		return nil, nil, err
	}
	witness, err := evidence.Open(b, issuer.PEM())
	if err != nil {
		return nil, nil, err
	}
	gate := gateway.New(b, network(&b.Engine.Reserved), issuer, witness)
	b.Engine.Describe = gate.Describe
	delegates := delegate.New(b)
	sensor := sensorlink.NewLink(b, api.SensorSocket, sensorAccount)

	srv := server.New(b, server.Parts{
		Gateway:    gate,
		Passphrase: secrets.Passphrase(),
		TaskParent: secrets.TaskParent,
		Starters:   []server.Starter{secrets, witness, sensor},
		Revokers:   []server.Revoker{secrets, delegates},
	})
	secrets.Serve(srv)
	witness.Serve(srv)
	delegates.Serve(srv)
	configfile.Serve(b, srv)
	policyfile.Serve(b, srv)
	relays.Serve(b, srv)
	gitproxy.Serve(b.Engine, srv)
	serveChain(b, srv)
	server.Handle(srv, api.ReservePort, func(p *server.Peer, r api.Reservation) (api.None, error) {
		if r.Port == 0 {
			return api.None{}, api.Errorf(api.Usage, "a reservation needs a port")
		}
		b.Engine.Reserved.Add(p.Context(), r.Port)
		return api.None{}, nil
	})
	server.Handle(srv, api.GetSensor, func(*server.Peer, api.None) (api.SensorStatus, error) {
		return sensor.Status(), nil
	})
	vmhost.Serve(b, srv, gate, vsock.Listen) // last, as it starts to accept

	exportHeads(b)
	trimWhenIdle(b)
	go sensor.Keep()
	return srv, func() {
		b.EndRuns()
		sensor.Close()
		witness.Close()
	}, nil
}

// network is this machine's, less the reserved ports.
func network(reserved *authority.Reserved) egress.System {
	system := egress.Machine()
	dial := system.Dial
	system.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if reserved.Covers(to) {
			return nil, authority.ErrReserved
		}
		return dial(ctx, to)
	}
	return system
}

func sensorAccount() (int, error) {
	account, err := user.Lookup(api.SensorAccount)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(account.Uid)
}
