package client

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

const startTimeout = 20 * time.Second

// brokerVariables are all that a broker inherits. It outlives the command that
// starts it, and has no use for that command's credentials.
var brokerVariables = []string{
	"HOME", "USER", "PATH", "TZ", "LANG", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR",
	"DBUS_SESSION_BUS_ADDRESS", "SSL_CERT_FILE", "SSL_CERT_DIR", "GOMEMLIMIT", "GOMAXPROCS",
}

// startAndDial keeps trying, because the lock that makes a broker the only one
// may be held by another that is still starting, or already stopping.
func startAndDial(layout dirs.Layout, dial func() (*rpc.Conn, error)) (*rpc.Conn, error) {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		if err := spawn(layout, deadline); err != nil {
			return nil, err
		}
		for range 20 {
			if conn, err := dial(); !errors.Is(err, ErrStopped) {
				return conn, err
			}
			time.Sleep(5 * time.Millisecond)
		}
	}
	return nil, api.Errorf(api.Unavailable, "the broker did not start within %v", startTimeout).
		WithHint("see " + layout.LogFile())
}

// spawn starts a broker and waits until it closes descriptor 3: without a word
// if it is serving or another broker is, and otherwise with its error in JSON.
func spawn(layout dirs.Layout, deadline time.Time) error {
	report, err := detach(layout)
	if err != nil {
		return api.Errorf(api.Unavailable, "cannot start the broker: %w", err).WithHint("run: agentctl doctor")
	}
	defer report.Close()
	_ = report.SetReadDeadline(deadline)
	data, _ := io.ReadAll(report)
	if len(data) == 0 {
		return nil
	}
	failure, err := rpc.Unmarshal[api.Error](data)
	if err != nil {
		return err
	}
	return &failure
}

func detach(layout dirs.Layout) (report *os.File, err error) {
	program, err := dirs.Program("agent-broker")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(layout.State, 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(layout.LogFile(), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	report, ready, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ready.Close()

	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(brokerVariables, name)
	})
	if os.Getenv("AGENTCTL_HOME") != "" {
		env = append(env, "AGENTCTL_HOME="+layout.State)
	}
	process, err := os.StartProcess(program, []string{program, "--on-demand"}, &os.ProcAttr{
		Dir: "/", Env: env, Files: []*os.File{log, log, log, ready}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		report.Close()
		return nil, err
	}
	go process.Wait() //nolint:errcheck // only reaps a broker that lost the race
	return report, nil
}
