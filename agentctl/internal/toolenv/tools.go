package toolenv

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"mvdan.cc/sh/v3/shell"

	"agentctl/platform/dirs"
)

// toolLimit is how long one of the user's tools has to answer.
const toolLimit = 20 * time.Second

// Tools are the user's programs that the launcher may run outside the sandbox:
// those that no run could have written.
type Tools struct {
	// Environ is the environment in which they run.
	Environ  []string
	writable func() []string

	mu       sync.Mutex
	resolver dirs.Resolver
}

// NewTools finds tools on environ's PATH, but not in the directories that writable returns.
func NewTools(environ []string, writable func() []string) *Tools {
	return &Tools{Environ: environ, writable: writable}
}

// path is the PATH without what a run could have written. A share can add to that at any time.
func (t *Tools) path() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(filepath.SplitList(Parse(t.Environ)["PATH"]), func(dir string) bool {
		return !filepath.IsAbs(dir) || dirs.WithinAny(t.writable(), t.resolver.Resolve(dir))
	})
}

// Find returns the path of a tool, or "".
func (t *Tools) Find(name string) string {
	for _, dir := range t.path() {
		program, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil && !dirs.WithinAny(t.writable(), dirs.Resolve(program)) {
			return program
		}
	}
	return ""
}

// Command prepares a program to run where it finds nothing that a run wrote.
func (t *Tools) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(slices.Clone(t.Environ), "PATH="+strings.Join(t.path(), ":"))
	return cmd
}

// Tainted returns a path in a shell's command line that a run can change, or "".
func (t *Tools) Tainted(line, workspace string) string {
	env := Parse(t.Environ)
	words, err := shell.Fields(line, func(name string) string { return env[name] })
	if err != nil { // it is more than one plain command
		words = strings.Fields(line)
	}
	for i, word := range words {
		for piece := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune(`='"`, r) }) {
			slash := strings.IndexByte(piece, '/')
			if slash >= 0 && dirs.WithinAny(t.writable(), dirs.Resolve(piece[slash:])) {
				return piece[slash:]
			}
			onPath := i == 0 && slash < 0
			if !onPath && slash != 0 && dirs.Exists(filepath.Join(workspace, piece)) {
				return piece
			}
		}
	}
	return ""
}

// Ask runs a tool for its output.
func (t *Tools) Ask(dir string, input io.Reader, name string, args ...string) ([]byte, error) {
	return t.run(dir, input, t.Find(name), args...)
}

func (t *Tools) run(dir string, input io.Reader, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolLimit)
	defer cancel()
	cmd := t.Command(ctx, program, args...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, input, &complaint
	cmd.Env = append(cmd.Env, "GOTOOLCHAIN=local", "GOFLAGS=", "LC_ALL=C", "NODE_OPTIONS=", "COREPACK_ENABLE_NETWORK=0",
		"TEST_TELEMETRY_DIR="+os.DevNull) // or go would leave its counters in the home
	out, err := cmd.Output()
	if err != nil && complaint.Len() > 0 {
		err = errors.New(strings.TrimSpace(complaint.String()))
	}
	return out, errors.Join(err, ctx.Err())
}

// Git is a gitrepo.Git.
func (t *Tools) Git(dir string, input io.Reader, args ...string) ([]byte, error) {
	return t.Ask(dir, input, "git", args...)
}
