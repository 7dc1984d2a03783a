package main

import "agentctl/broker/internal/policyfile"

func init() { features = append(features, policyfile.Wire) }
