package service

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	// Manager names the service manager.
	Manager  = "systemd"
	platform = "linux-systemd"
)

// File is where the service's definition lies once it is installed.
func (s Service) File() string {
	return filepath.Join(os.Getenv("HOME"), ".config/systemd/user", s.Name+".service")
}

// literal keeps systemd from reading a specifier in text.
func literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func quote(value string) string { return literal(strconv.Quote(value)) }
