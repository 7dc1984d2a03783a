package launch

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/policy"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
)

const (
	// reportProgramsAfter is how long started programs are gathered before they go to the chain.
	reportProgramsAfter = 5 * time.Second
	// sameStart is how long a script may take to reach its interpreter.
	sameStart = 10 * time.Second
	// A command line is cut after maxLine bytes, and an argument that is longer than maxArgument is left out.
	maxLine, maxArgument = 300, 120
)

// shells are recorded through the programs that they start, when they are given a script as an argument.
var shells = []string{"sh", "bash", "dash", "zsh"}

// interpreters run the program that their first argument names. A name is without its version.
var interpreters = []string{"python", "node", "ruby", "perl", "php", "ld"}

// programs gathers the command lines that the run has started.
type programs struct {
	// reporting is held while a report is on its way.
	reporting sync.Mutex

	mu      sync.Mutex
	pending []*action.Activity
	// allowed has when each named program was last let start, by startOf.
	allowed map[string]time.Time
	// step is the latest program's. In it, these lines and the programs at these paths are listed.
	step         int
	lines, paths map[string]bool
}

// fetchLimits learns which rules bind a confined run's scripts.
func (l *launch) fetchLimits(conn *rpc.Conn) (err error) {
	if l.NoSandbox {
		return nil
	}
	l.limits, err = policy.FetchLimits(l.ctx, conn,
		api.LimitsFor{Workspace: l.Workspace, Home: l.home, Profile: l.Profile})
	if err == nil {
		l.plan.Policy.JudgePrograms = l.limits.HasPrograms()
	}
	return err
}

// judgeProgram says why a program may not start, or "". Only one that a rule names waits for the broker.
func (l *launch) judgeProgram(p guard.Program) string {
	if l.limits.Names(p.Path) || (len(p.Args) > 0 && l.limits.Names(p.Args[0])) {
		if why := l.decideProgram(p); why != "" {
			return why
		}
		l.programs.allow(startOf(p))
	}
	script, ok := interpreted(p)
	if !ok || !l.limits.Names(script.Path) {
		return ""
	}
	// A script that begins "#!/usr/bin/env" comes by a second time, as its interpreter's argument.
	if l.programs.justAllowed(startOf(script)) {
		return ""
	}
	return l.decideProgram(script)
}

func (all *programs) allow(start string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.allowed == nil {
		all.allowed = map[string]time.Time{}
	}
	maps.DeleteFunc(all.allowed, func(_ string, at time.Time) bool { return time.Since(at) > sameStart })
	all.allowed[start] = time.Now()
}

// justAllowed says yes at most once for each call of allow.
func (all *programs) justAllowed(start string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	defer delete(all.allowed, start)
	return time.Since(all.allowed[start]) < sameStart
}

// interpreted returns the program that an interpreter or the dynamic loader is given to run.
func interpreted(p guard.Program) (guard.Program, bool) {
	name, _, _ := strings.Cut(strings.TrimRight(filepath.Base(p.Path), "0123456789."), "-")
	if len(p.Args) < 2 || (!slices.Contains(shells, name) && !slices.Contains(interpreters, name)) {
		return p, false
	}
	first := slices.IndexFunc(p.Args[1:], func(a string) bool { return !strings.HasPrefix(a, "-") }) + 1
	if first == 0 || hasScript(p.Args[:first]) {
		return p, false
	}
	return guard.Program{Path: p.Args[first], Args: p.Args[first:], Dir: p.Dir}, true
}

// hasScript reports whether a shell is given its commands as an argument.
func hasScript(args []string) bool {
	return slices.ContainsFunc(args, func(a string) bool {
		return strings.HasPrefix(a, "-") && !strings.HasPrefix(a, "--") && strings.Contains(a, "c")
	})
}

func startOf(p guard.Program) string {
	args := slices.Clone(p.Args)
	if len(args) > 0 {
		args[0] = filepath.Base(args[0])
	}
	return p.Dir + "\x00" + strings.Join(args, "\x00")
}

func (l *launch) decideProgram(p guard.Program) string {
	question := api.Program{Run: l.info().ID, Path: validText(p.Path), Dir: validText(p.Dir)}
	for _, argument := range p.Args {
		question.Argv = append(question.Argv, validText(argument))
	}
	decision, err := api.DecideProgram.Call(l.ctx, l.broker(), question)
	switch name := filepath.Base(p.Path); {
	case err != nil:
		return fmt.Sprintf("agentctl did not start %q, because it could not be decided: %v", name, err)
	case decision.Verdict != action.Allow:
		return fmt.Sprintf("agentctl did not start %q. Rule: %s. Reason: %s", name, decision.Rule, decision.Reason)
	}
	return ""
}

func validText(s string) string { return strings.ToValidUTF8(s, "?") }

// started notes a program for the chain. Within a step, each command line is listed once.
func (l *launch) started(step int, p guard.Program) {
	line := commandLine(p)
	if line == "" {
		return
	}
	all := &l.programs
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.lines == nil || step != all.step {
		all.step, all.lines, all.paths = step, map[string]bool{}, map[string]bool{}
	}
	if all.lines[line] {
		return
	}
	if len(all.pending) == 0 {
		time.AfterFunc(reportProgramsAfter, l.reportPrograms)
	}
	if len(all.pending) == 0 || all.pending[len(all.pending)-1].Step != step {
		all.pending = append(all.pending, &action.Activity{Step: step})
	}
	report := all.pending[len(all.pending)-1]
	// The second half of the list is kept for programs that are not in it yet.
	if len(all.lines) >= maxReported || (len(all.lines) >= maxReported/2 && all.paths[p.Path]) {
		report.MorePrograms++
		return
	}
	all.lines[line], all.paths[p.Path] = true, true
	report.Programs = append(report.Programs, line)
}

// commandLine is a program as the chain shows it, or "" for one that it leaves out. Scripts
// and other long texts hold the contents of files, which the chain does not.
func commandLine(p guard.Program) string {
	name := filepath.Base(p.Path)
	if name == "agent-hook" {
		if hook, err := dirs.Program(name); err == nil && dirs.Resolve(hook) == p.Path {
			return ""
		}
	}
	if _, runsFile := interpreted(p); slices.Contains(shells, name) && hasScript(p.Args) && !runsFile {
		return ""
	}
	words, size := []string{p.Path}, 0
	for _, word := range p.Args[min(1, len(p.Args)):] {
		switch {
		case len(word) > maxArgument || strings.Contains(word, "\n"):
			word = "..."
		case word == "" || strings.Contains(word, " "):
			word = "'" + word + "'"
		}
		size += len(word) + 1
		if size > maxLine {
			words = append(words, "...")
			break
		}
		words = append(words, word)
	}
	return validText(strings.Join(words, " "))
}

// reportPrograms puts what has been gathered in the chain.
func (l *launch) reportPrograms() {
	all := &l.programs
	all.reporting.Lock()
	defer all.reporting.Unlock()
	all.mu.Lock()
	pending := all.pending
	all.pending = nil
	all.mu.Unlock()
	for _, seen := range pending {
		l.report(*seen)
	}
}
