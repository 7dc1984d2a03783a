package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/launchd"
	"agentctl/platform/dirs"
	"agentctl/platform/service"
	"agentctl/systemd"
)

// serviceStartTimeout is how long launchd, which does not wait for a job to be ready, is given.
const serviceStartTimeout = 20 * time.Second

// A brokerService is this user's broker as the service manager would run it.
type brokerService struct {
	service.Service
	dirs dirs.Layout
}

func findService() (s brokerService, err error) {
	if dirs.RunSocket() != "" {
		return s, client.ErrInsideRun
	}
	if s.dirs, err = dirs.Find(); err != nil {
		return s, err
	}
	s.Service = service.Service{
		Name: "agent-broker", Env: map[string]string{}, Unit: systemd.UserUnit, Plist: launchd.Agent,
		LogDir: s.dirs.UserState,
	}
	// The manager's environment is not the shell's, and the two must find the same files.
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		s.Env[name] = os.Getenv(name)
	}
	s.Env[dirs.HomeVariable] = ""
	if os.Getenv(dirs.HomeVariable) != "" {
		s.Name += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(s.dirs.State)))
		s.Env[dirs.HomeVariable] = s.dirs.State
	}
	s.Program, err = dirs.Program("agent-broker")
	return s, err
}

// managed reports whether the broker is a per-user service.
func (s brokerService) managed() bool { return !s.dirs.System && s.Installed() }

func (s brokerService) startManaged(cmd *cobra.Command) (api.BrokerStatus, error) {
	if err := s.Start(); err != nil {
		return api.BrokerStatus{}, managerFailure("start", err)
	}
	for deadline := time.Now().Add(serviceStartTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if status, err := brokerStatus(cmd, client.IfRunning); !errors.Is(err, client.ErrStopped) {
			return status, err
		}
	}
	return api.BrokerStatus{}, managerFailure("start", fmt.Errorf("no broker answered within %v", serviceStartTimeout))
}

func managerFailure(verb string, err error) error {
	if errors.Is(err, service.ErrNoManager) {
		return api.Errorf(api.Unsupported, "%w", err).
			WithHint("no service is needed: the broker starts with your next agentctl run")
	}
	return api.Errorf(api.Failed, "%s could not %s the service: %w", service.Manager, verb, err).
		WithHint(
			"do this in a login session of your own, not under su or sudo; to check the broker's files, run: agentctl doctor")
}

func newServiceInstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "install",
		Short:   "Have systemd or launchd start your broker, now and at each login",
		Example: "  agentctl service install",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := findService()
			if err != nil {
				return err
			}
			if s.dirs.System {
				return api.Errorf(api.Unsupported, "you are enrolled, so your broker is already a system service").
					WithHint("see: agentctl service status")
			}
			if err := errors.Join(s.Install(), os.MkdirAll(s.LogDir, 0o700)); err != nil {
				return managerFailure("install", err)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Installed %s.\n", view.Text(s.File()))
			status, err := brokerStatus(cmd, client.IfRunning)
			if err == nil && !s.Running() {
				if status.Runs > 0 {
					fmt.Fprintln(cmd.ErrOrStderr(), "The broker has live runs, so the service takes over at your next login.")
					return nil
				}
				if err := stopBroker(cmd); err != nil {
					return err
				}
			}
			return s.start(cmd)
		},
	}
}

func newServiceUninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "uninstall",
		Short:   "Stop and remove your broker's service; the vault and the chain stay",
		Example: "  agentctl service uninstall",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := findService()
			switch {
			case err != nil:
				return err
			case !s.Installed() && s.dirs.System:
				return api.Errorf(api.Unsupported, "your broker is a system service").
					WithHint("an administrator can end that with: agentctl-enroll --remove NAME")
			case !s.Installed():
				fmt.Fprintln(cmd.ErrOrStderr(), "The service was not installed.")
				return nil
			}
			if s.Running() {
				err = s.Stop()
			}
			if err = errors.Join(err, s.Uninstall()); err != nil {
				return managerFailure("remove", err)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Removed %s.\n", view.Text(s.File()))
			return nil
		},
	}
}
