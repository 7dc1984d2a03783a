package service

import (
	"os"
	"os/user"
	"path/filepath"
)

const (
	// Manager names the service manager.
	Manager  = "launchd"
	platform = "darwin-launchd"
)

// File is where the service's definition lies once it is installed.
func (s Service) File() string {
	home := os.Getenv("HOME")
	if account, err := user.Current(); err == nil {
		home = account.HomeDir
	}
	return filepath.Join(home, "Library/LaunchAgents", s.Name+".plist")
}

// The template escapes what goes into a plist.
func literal(text string) string { return text }
func quote(value string) string  { return value }
