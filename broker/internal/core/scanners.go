package core

import (
	"sync"

	"agentctl/broker/action"
	"agentctl/broker/config"
	"agentctl/broker/scan"
)

// scanners keeps the scanners that the current configuration calls for.
type scanners struct {
	key []byte

	mu       sync.Mutex
	config   *config.Config
	personal map[bool]*scan.Scanner
}

// Scanner returns the scanner that a profile uses.
func (b *Broker) Scanner(profile action.Profile) (*scan.Scanner, error) {
	cfg, s, personal := b.Config(), &b.scanners, profile == action.Strict
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config != cfg {
		s.config, s.personal = cfg, map[bool]*scan.Scanner{}
	}
	if s.personal[personal] == nil {
		scanner, err := scan.New(scan.Options{
			Key: s.key, Personal: personal, Emails: cfg.Redaction.Emails, Custom: cfg.Redaction.Kinds,
		})
		if err != nil {
			return nil, err
		}
		s.personal[personal] = scanner
	}
	return s.personal[personal], nil
}
