package launch

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/api"
	"agentctl/broker/gitwire"
)

const (
	// sshFailed is ssh's own status, as against the remote command's.
	sshFailed = 255
	// maxToolErrors is how much of a tool's standard error reaches the run.
	maxToolErrors = 16 << 10
)

// startSSH runs the user's own ssh for git in the run. Its arguments come from the
// workspace's remotes as they were at launch, and never from the run.
func (l *launch) startSSH(_ context.Context, service api.GitService, files []*os.File) (api.ToolExit, error) {
	remote, known := gitwire.Find(service, l.spec.Remotes)
	if !known || len(files) != 1 {
		return api.ToolExit{}, api.Errorf(api.Denied, "ssh is run only for git and the workspace's remotes")
	}
	// Nothing is lent to the server either, whatever the user's settings say.
	args := []string{"-a", "-x", "-T", "-o", "ClearAllForwardings=yes"}
	protocol := ""
	if service.Version2 && service.Service == gitwire.UploadPack {
		args, protocol = append(args, "-o", "SendEnv=GIT_PROTOCOL"), "version=2"
	}
	if remote.Port != "" {
		args = append(args, "-p", remote.Port)
	}
	args = append(args, remote.Login(), service.Service+" "+toolenv.Quote(remote.Path))
	outside := toolenv.Parse(l.tools.Environ)
	cmd, err := l.userCommand(toolenv.SSHCommand(outside, &l.repo), args...)
	if err != nil {
		return api.ToolExit{}, err
	}
	cmd.Env, cmd.Stdin, cmd.Stdout = append(cmd.Env, "GIT_PROTOCOL="+protocol), files[0], files[0]
	exit := runTool(cmd)
	if exit.Exit == sshFailed {
		exit.Errors += "agentctl: ssh runs outside the sandbox, where it cannot ask about a host key or a passphrase; " +
			"check that `git fetch` works with no question in your own terminal\n"
	}
	return exit, nil
}

// userCommand prepares a command line from the user's settings, to run outside the
// sandbox. It has no terminal, since that belongs to the run.
func (l *launch) userCommand(line string, args ...string) (*exec.Cmd, error) {
	if path := l.tools.Tainted(line, l.Workspace); path != "" {
		why := fmt.Sprintf("%q is not run outside the sandbox, because the run can change %s", line, path)
		l.notes.notice(api.Notice{Text: why})
		return nil, api.Errorf(api.Unsupported, "%s", why) // so git in the run starts it there
	}
	cmd := l.tools.Command(l.ctx, "/bin/sh", slices.Concat([]string{"-c", line + ` "$@"`, "sh"}, args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd, nil
}

func runTool(cmd *exec.Cmd) api.ToolExit {
	errors := new(lastBytes)
	cmd.Stderr = errors
	if err := cmd.Run(); cmd.ProcessState == nil {
		return api.ToolExit{Exit: ExitNotFound, Errors: err.Error() + "\n"}
	}
	return api.ToolExit{Exit: cmd.ProcessState.ExitCode(), Errors: strings.ToValidUTF8(errors.text.String(), "?")}
}

// lastBytes keeps the end of what is written to it.
type lastBytes struct{ text bytes.Buffer }

func (b *lastBytes) Write(p []byte) (int, error) {
	b.text.Write(p)
	b.text.Next(max(0, b.text.Len()-maxToolErrors))
	return len(p), nil
}
