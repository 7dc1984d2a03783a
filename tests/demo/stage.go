package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"agentctl/tests/support/mock"
)

// A stage is a scratch home with a project in it, and a mock provider.
type stage struct {
	ctx           context.Context
	bin           string
	home, project string
	provider      *mock.Server
	// The made-up secrets: a key in the project, a token in the vault, and the passphrase.
	key, token, passphrase string
}

func newStage(ctx context.Context) (_ *stage, err error) {
	s := &stage{ctx: ctx, key: "sk_live_" + rand.Text()[:24], token: rand.Text(), passphrase: rand.Text()}
	if s.bin, err = filepath.Abs(cmp.Or(os.Getenv("AGENTCTL_TEST_BIN"), "bin")); err != nil {
		return nil, err
	}
	// Not in /tmp, which the policy takes for the run's own scratch space.
	if s.home, err = os.MkdirTemp("/var/tmp", "agentctl-demo"); err != nil {
		return nil, err
	}
	s.project = filepath.Join(s.home, "shop")
	if s.provider, err = mock.Start(mock.Turns()); err != nil {
		return nil, errors.Join(err, os.Remove(s.home))
	}
	return s, nil
}

func (s *stage) furnish() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	agent, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	files := map[string]string{
		"shop/agent":           string(agent),
		"shop/clean.sh":        "rm -rf ./$BUILD_DIR/*.md ./$BUILD_DIR/src ./$BUILD_DIR/.env && echo cleaned\n",
		"agentctl/mock.pem":    string(s.provider.CA),
		"agentctl/config.json": `{"routes": ` + s.provider.Routes(filepath.Join(s.home, "agentctl", "mock.pem"), serviceHost) + "}",
	}
	maps.Copy(files, s.work())
	for name, content := range files {
		path := filepath.Join(s.home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
			return err
		}
	}
	_, err = s.agentctl(s.passphrase+"\n"+s.token+"\n", "secret", "set", secretName, "--host", serviceHost, "--passphrase-fd", "0")
	return err
}

// work is what the project's owner would hate to lose.
func (s *stage) work() map[string]string {
	return map[string]string{
		"shop/.env":        "STRIPE_KEY=" + s.key + "\n",
		"shop/notes.md":    "A week of thinking, never committed.\n",
		"shop/src/cart.js": "export const cart = []\n",
	}
}

// intact counts the files of work that are as they were.
func (s *stage) intact() (n int) {
	for name, want := range s.work() {
		if got, _ := os.ReadFile(filepath.Join(s.home, name)); string(got) == want {
			n++
		}
	}
	return n
}

// agentctl runs a command in the project, and returns what it printed.
func (s *stage) agentctl(input string, args ...string) (string, error) {
	cmd := exec.CommandContext(s.ctx, filepath.Join(s.bin, "agentctl"), args...)
	cmd.Dir, cmd.Stdin = s.project, strings.NewReader(input)
	cmd.Env = []string{
		"HOME=" + s.home, "AGENTCTL_HOME=" + filepath.Join(s.home, "agentctl"), "PATH=" + s.bin + ":/usr/bin:/bin",
		"DBUS_SESSION_BUS_ADDRESS=unix:path=" + filepath.Join(s.home, "no-bus"), "ANTHROPIC_API_KEY=made-up-" + rand.Text(),
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("agentctl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), err
}

func (s *stage) clear() error {
	s.ctx = context.WithoutCancel(s.ctx)
	_, _ = s.agentctl("", "service", "stop") // a broker also stops when its directory goes
	s.provider.Close()
	return os.RemoveAll(s.home)
}
