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
	"time"

	"agentctl/platform/dirs"
)

// toolLimit is how long one of the user's tools has to answer.
const toolLimit = 20 * time.Second

// Tools are the user's programs that the launcher may run outside the sandbox:
// those that no run could have written.
type Tools struct {
	// Environ is the environment in which they run.
	Environ  []string
	path     []string
	writable []string
}

// NewTools finds tools on environ's PATH, but not in the writable directories.
func NewTools(environ, writable []string) *Tools {
	var r dirs.Resolver
	path := slices.DeleteFunc(filepath.SplitList(Parse(environ)["PATH"]), func(dir string) bool {
		return !filepath.IsAbs(dir) || dirs.WithinAny(writable, r.Resolve(dir))
	})
	return &Tools{Environ: environ, path: path, writable: writable}
}

// Find returns the path of a tool, or "".
func (t *Tools) Find(name string) string {
	for _, dir := range t.path {
		program, err := exec.LookPath(filepath.Join(dir, name))
		if err == nil && !dirs.WithinAny(t.writable, dirs.Resolve(program)) {
			return program
		}
	}
	return ""
}

// Ask runs a tool for its output.
func (t *Tools) Ask(dir string, input io.Reader, name string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.Find(name), args...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = dir, input, &complaint, time.Second
	cmd.Env = append(slices.Clone(t.Environ),
		"PATH="+strings.Join(t.path, ":"), "GOTOOLCHAIN=local", "GOFLAGS=", "NODE_OPTIONS=",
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
