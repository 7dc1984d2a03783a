package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func init() {
	const baseline = "empty Go program"
	rows = append(rows,
		row{order: 300, name: "hook: start to answer, state on tmpfs", unit: "ms", baseline: baseline, goal: 2, measure: hook("/dev/shm")},
		row{order: 301, name: "hook: start to answer, state on disk", unit: "ms", baseline: baseline, measure: hook("/var/tmp")})
}

// hook times agent-hook on calls that nothing has decided yet, so that each is
// classified, decided, signed and synced.
func hook(parent string) func(*bench) (figures, error) {
	return func(b *bench) (figures, error) {
		if _, err := os.Stat(parent); err != nil {
			return figures{}, fmt.Errorf("%w: %w", errSkipped, err)
		}
		h, err := b.newHome(parent)
		if err != nil {
			return figures{}, err
		}
		run := h.command("agentctl", "run", "--no-sandbox", "--", "/bin/sh", "-c", `env | grep ^AGENTCTL_ | tr '\n' ' '; echo; cat`)
		hold, inErr := run.StdinPipe()
		out, outErr := run.StdoutPipe()
		if err := errors.Join(inErr, outErr, b.build(b.dir, "agentctl/tests/bench/empty"), run.Start()); err != nil {
			return figures{}, err
		}
		defer func() { _ = errors.Join(hold.Close(), run.Wait()) }()
		variables, err := bufio.NewReader(out).ReadString('\n')
		if err != nil {
			return figures{}, fmt.Errorf("the run did not start: %w", err)
		}
		var n int
		var denials bytes.Buffer
		side := func(program string) sampler {
			return wallTime(func() *exec.Cmd {
				cmd := h.command(program, "claude-code")
				n++
				cmd.Env, cmd.Stdout = append(cmd.Env, strings.Fields(variables)...), &denials
				cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name":"PreToolUse","cwd":%q,"permission_mode":"default","tool_use_id":"toolu_%d",`+
					`"tool_name":"Bash","tool_input":{"command":"git status && grep -rn case%[2]d src | head -20"}}`, h.work, n))
				return cmd
			})
		}
		f, err := b.compare(side("agent-hook"), side(filepath.Join(b.dir, "empty")))
		if denials.Len() > 0 {
			err = fmt.Errorf("the hook did not allow the call: %.200s", &denials)
		}
		return f, err
	}
}
