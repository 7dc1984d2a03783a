package main

import (
	"agentctl/broker/internal/enrolment"
	"agentctl/broker/internal/relays"
)

func init() { features = append(features, relays.Wire, enrolment.Wire) }
