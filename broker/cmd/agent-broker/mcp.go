package main

import (
	"agentctl/broker/internal/delegate"
	"agentctl/broker/internal/relays"
)

func init() { features = append(features, relays.Wire, delegate.Wire) }
