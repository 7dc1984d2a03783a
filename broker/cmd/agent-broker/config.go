package main

import "agentctl/broker/internal/configfile"

func init() { features = append(features, configfile.Wire) }
