package main

import "agentctl/broker/internal/credentials"

func init() { features = append(features, credentials.Wire) }
