package launch

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/api"
)

// makeSignature runs the user's signing program as git would, with the key that
// git's settings named at launch.
func (l *launch) makeSignature(_ context.Context, s api.Signing, _ []*os.File) (api.Signature, error) {
	format, program := toolenv.Signer(&l.repo)
	key := l.repo.Get("user.signingkey")
	args := []string{"--status-fd=2", "-bsau", cmp.Or(key, l.repo.Get("user.email"))}
	if format == "ssh" {
		file, err := l.signingKeyFile(key)
		if err != nil {
			return api.Signature{}, err
		}
		args = []string{"-Y", "sign", "-n", "git", "-f", file}
	}
	// Some signing programs take only a file, which no run may be able to swap.
	work, err := os.MkdirTemp(l.scratch.Dir, "sign")
	if err != nil {
		return api.Signature{}, err
	}
	defer os.RemoveAll(work)
	object := filepath.Join(work, "object")
	if format == "ssh" {
		args, err = append(args, object), os.WriteFile(object, s.Object, 0o600)
	}
	cmd, tainted := l.userCommand(toolenv.Quote(program), args...)
	if err := cmp.Or(err, tainted); err != nil {
		return api.Signature{}, err
	}
	var out bytes.Buffer
	cmd.Stdin, cmd.Stdout = bytes.NewReader(s.Object), &out
	exit := runTool(cmd)
	inFile, _ := os.ReadFile(object + ".sig") // where ssh-keygen puts it
	return api.Signature{ToolExit: exit, Text: cmp.Or(string(inFile), out.String())}, nil
}

// signingKeyFile returns the file of an SSH key that git's settings name, spell out, or have a command print.
func (l *launch) signingKeyFile(key string) (string, error) {
	if line := l.repo.Get("gpg.ssh.defaultkeycommand"); key == "" && line != "" {
		cmd, err := l.userCommand(line)
		if err != nil {
			return "", err
		}
		out, _ := cmd.Output() // with no key, the signing program says so
		key, _, _ = strings.Cut(string(out), "\n")
	}
	public, spelled := strings.CutPrefix(key, "key::")
	if !spelled && !strings.HasPrefix(key, "ssh-") {
		return gitrepo.Path(l.home, l.Workspace, key), nil
	}
	file := filepath.Join(l.scratch.Dir, "signing-key.pub")
	return file, os.WriteFile(file, []byte(public), 0o600)
}
