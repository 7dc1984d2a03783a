package main

import (
	"os/user"
	"strconv"

	"agentctl/broker/api"
	"agentctl/broker/internal/core"
	"agentctl/broker/internal/sensorlink"
	"agentctl/broker/internal/server"
)

func init() { features = append(features, wireSensor) }

func wireSensor(b *core.Broker, srv *server.Server) error {
	link := sensorlink.NewLink(b, api.SensorSocket, func() (int, error) {
		account, err := user.Lookup(api.SensorAccount)
		if err != nil {
			return 0, err
		}
		return strconv.Atoi(account.Uid)
	})
	srv.WhenServing(link.Keep)
	server.Handle(srv, api.GetSensor, func(*server.Peer, api.None) (api.SensorStatus, error) { return link.Status(), nil })
	return nil
}
