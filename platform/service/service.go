// Package service has the user's own service manager run a program: systemd's
// user instance on Linux, and launchd on macOS.
package service

import (
	"errors"
	"io/fs"
	"os"

	"github.com/kardianos/service"
)

// ErrNoManager means that this machine runs neither systemd nor launchd.
var ErrNoManager = errors.New("this machine does not run " + Manager)

// A Service is one program under the service manager.
type Service struct {
	Name, Program string
	Env           map[string]string
	// Unit and Plist are the templates of its definition. LogDir is for launchd.
	Unit, Plist, LogDir string
}

// Installed reports whether the service's definition exists.
func (s Service) Installed() bool {
	_, err := os.Stat(s.File())
	return err == nil
}

// Install writes the definition, in place of any other of the name, and has the
// service start at login. If it fails, nothing is installed.
func (s Service) Install() error {
	return s.control(func(managed service.Service) error {
		if err := os.Remove(s.File()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		err := managed.Install()
		if err != nil {
			os.Remove(s.File())
		}
		return err
	})
}

// Uninstall undoes Install. Stop the service first.
func (s Service) Uninstall() error { return s.control(service.Service.Uninstall) }

// Start starts an installed service.
func (s Service) Start() error { return s.control(service.Service.Start) }

// Stop stops an installed service until the next Start or login.
func (s Service) Stop() error { return s.control(service.Service.Stop) }

// Running reports whether the manager says that the service is running.
func (s Service) Running() bool {
	var status service.Status
	err := s.control(func(managed service.Service) (err error) {
		status, err = managed.Status()
		return err
	})
	return err == nil && status == service.StatusRunning
}

func (s Service) control(act func(service.Service) error) error {
	if service.Platform() != platform {
		return ErrNoManager
	}
	env := map[string]string{}
	for name, value := range s.Env {
		env[name] = quote(value)
	}
	managed, err := service.New(nil, &service.Config{
		Name: s.Name, Executable: literal(s.Program), EnvVars: env,
		Option: service.KeyValue{
			"UserService": true, "SystemdScript": s.Unit, "LaunchdConfig": s.Plist, "LogDirectory": s.LogDir,
		},
	})
	if err != nil {
		return err
	}
	return act(managed)
}
