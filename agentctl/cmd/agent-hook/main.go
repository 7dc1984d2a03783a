// Agent-hook puts a harness's tool call to the broker before it runs.
//
// Usage:
//
//	agent-hook HARNESS
//
// It reads the harness's JSON on standard input. It prints a denial, or
// nothing: an explicit allow would skip the harness's own permission prompt.
// Inside a run every failure is a denial. Outside one there is nobody to ask,
// so the harness's own rules apply, unless the administrator requires a run.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/harness"
	"agentctl/broker/level"
	"agentctl/broker/rawjson"
	"agentctl/broker/rpc"
	"agentctl/platform/dirs"
)

const (
	// patience is how long the harness has to send its input, and how long a
	// broker has to show that it is alive.
	patience = 5 * time.Second
	// reportTimeout bounds the delay to a harness that runs outside any run.
	reportTimeout = time.Second
)

func main() { os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }

// run returns the exit status. Status 2 blocks the call in every harness, and
// is also what a panic gives; status 1 would let the call run.
func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) != 1 || harness.Named(args[0]) == nil || !harness.Named(args[0]).Hooked() {
		fmt.Fprintln(stderr, "usage: agent-hook "+strings.Join(slices.DeleteFunc(harness.Names(), func(name string) bool {
			return !harness.Named(name).Hooked()
		}), "|"))
		return 2
	}
	h := harness.Named(args[0])
	reason := judge(h, stdin)
	if reason == "" {
		return 0
	}
	quoted := rawjson.AppendEscaped(nil, reason)
	if _, err := fmt.Fprintf(stdout, "%s\"%s\"%s\n", h.Hook.DenialStart, quoted, h.Hook.DenialEnd); err != nil {
		fmt.Fprintln(stderr, reason)
		return 2
	}
	return 0
}

// judge returns why the call must not run, or "".
func judge(h *harness.Harness, stdin io.Reader) string {
	in, err := read(stdin)
	bypass := api.BypassReport{Tool: h.Name}
	if in.mode != "" && in.mode == h.Hook.UncheckedMode {
		bypass.Bypasses = append(bypass.Bypasses, level.PermissionsOff)
	}
	inRun := dirs.RunSocket() != "" || os.Getenv(dirs.TokenVariable) != "" || os.Getenv(dirs.RunVariable) != ""
	if !inRun {
		bypass.Bypasses = append(bypass.Bypasses, level.UnmanagedLaunch)
	}
	switch {
	case err == nil && in.event == "SessionStart":
		report(bypass)
		return ""
	case !inRun:
		report(bypass)
		return outsideRun(h, dirs.AdminPolicy)
	}
	var conn *rpc.Conn
	if err == nil {
		conn, err = client.Agent(context.Background(), client.IfRunning)
	}
	var decision api.CallDecision
	if err == nil {
		decision, err = ask(conn, in.call, bypass)
	}
	switch {
	case err != nil:
		return "agentctl denied this call, because it could not be decided: " + err.Error()
	case decision.Verdict != action.Allow:
		return "agentctl denied this call, and it did not run. Rule: " + decision.Rule + ". Reason: " + decision.Reason
	}
	return ""
}

// An input is what a harness tells its hook.
type input struct {
	event, mode string
	call        api.Call
}

func read(stdin io.Reader) (input, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		data, err := io.ReadAll(io.LimitReader(stdin, rpc.MaxMessage+1))
		done <- result{data, err}
	}()
	select {
	case r := <-done:
		if r.err != nil {
			return input{}, r.err
		}
		return parse(r.data)
	case <-time.After(patience):
		return input{}, errors.New("the harness did not finish sending it")
	}
}

func parse(data []byte) (in input, err error) {
	if len(data) > rpc.MaxMessage {
		return in, fmt.Errorf("it is larger than the limit of %d MiB", rpc.MaxMessage>>20)
	}
	root, err := rawjson.Parse(data)
	if err != nil {
		return in, fmt.Errorf("the hook's input: %w", err)
	}
	var found [6]rawjson.Value
	err = root.Pick(found[:], "hook_event_name", "permission_mode", "tool_use_id", "tool_name", "tool_input", "cwd")
	if err != nil {
		return in, fmt.Errorf("the hook's input: %w", err)
	}
	event, mode, id, tool, arguments, dir := found[0], found[1], found[2], found[3], found[4], found[5]
	in = input{event.Text(), mode.Text(), api.Call{
		ID: id.Text(), Tool: tool.Text(), Input: jsontext.Value(arguments.Bytes()), Dir: dir.Text(),
	}}
	if in.event != "SessionStart" && (in.call.Tool == "" || len(in.call.Input) == 0) {
		return in, errors.New("the hook's input lacks tool_name or tool_input")
	}
	return in, nil
}

// ask sends the question straight after the greeting, and waits for one answer.
func ask(conn *rpc.Conn, call api.Call, bypass api.BypassReport) (api.CallDecision, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	defer time.AfterFunc(patience, func() {
		cancel(watch(ctx, conn))
		conn.Close() // ends a write that the broker is not reading
	}).Stop()
	if bypass.Bypasses != nil {
		_ = api.EvidenceReport.Notify(conn, bypass) // the question meets the same failure
	}
	decision, err := api.DecideCall.Call(ctx, conn, call)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return decision, err
}

// watch returns when a slow answer is no longer worth waiting for. A broker
// that holds a call for a person still answers other requests; a stuck one does not.
func watch(ctx context.Context, conn *rpc.Conn) error {
	for waited := patience; waited < api.HookDeadline && ctx.Err() == nil; waited += patience {
		answered := make(chan struct{})
		go func() {
			_, _ = api.Status.Call(ctx, conn, api.None{}) // a refusal is an answer too
			close(answered)
		}()
		time.Sleep(patience)
		select {
		case <-answered:
		default:
			return errors.New("the broker is not responding")
		}
	}
	return fmt.Errorf("nobody answered within %v", api.HookDeadline)
}

// report tells a running broker of bypasses. Nothing depends on its success.
func report(bypass api.BypassReport) {
	if bypass.Bypasses == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	if conn, err := client.Agent(ctx, client.IfRunning); err == nil {
		_, _ = api.EvidenceReport.Call(ctx, conn, bypass)
	}
}
