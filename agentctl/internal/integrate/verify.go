package integrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/agentctl/internal/launch"
	"agentctl/broker/api"
	"agentctl/broker/client"
	"agentctl/broker/level"
	"agentctl/broker/rpc"
)

// VerifyTimeout bounds each run that Verify makes.
const VerifyTimeout = 90 * time.Second

// A Verification is what Verify measured. Trial is nil without managed settings.
type Verification struct {
	Exercise level.Result
	Trial    *level.Result
}

// A verifier makes the runs of one Verify.
type verifier struct {
	*Integration
	facts level.Facts
	conn  *rpc.Conn
}

// Verify exercises the model-bound path and, where managed settings are
// installed, tries the real tool against them. The broker judges both. An error
// means that nothing was measured. It starts no broker: one that was not there
// has protected nothing.
func (in *Integration) Verify(ctx context.Context) (Verification, error) {
	facts, err := in.Facts(ctx)
	if err == nil {
		err = in.verifiable(facts)
	}
	if err != nil {
		return Verification{}, err
	}
	conn, err := client.Operator(ctx, client.IfRunning)
	if err != nil {
		return Verification{}, unverified(err)
	}
	defer conn.Close()
	v := verifier{in, facts, conn}
	var result Verification
	result.Exercise, err = v.measure(ctx, api.ExerciseSpec{}, v.probe)
	if err != nil || facts.Receipt.Managed == "" {
		return result, unverified(err)
	}
	trial, err := v.measure(ctx, api.ExerciseSpec{Trial: facts.Version}, v.trial)
	result.Trial = &trial
	return result, unverified(err)
}

func unverified(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.Unverified, "nothing was verified: %w", err).WithHint("see what is wrong with: agentctl doctor")
}

func (in *Integration) verifiable(f level.Facts) error {
	status := level.Derive(f)
	refuse := func(code rpc.Code, why, hint string) error {
		return api.Errorf(code, "%s cannot be verified: %s", in.Title, why).WithHint(hint)
	}
	switch {
	case !f.Running:
		return refuse(api.Unverified, "the broker is stopped, or does not answer",
			"it starts with: agentctl run -- "+in.Command)
	case f.Version == "":
		return refuse(api.Unverified, "it is not on PATH, or gives no version", "install it: npm install -g "+in.Package)
	case status.State == level.Incompatible:
		return refuse(api.Incompatible, "version "+f.Version+" is below the minimum, "+f.Minimum,
			"upgrade it: npm install -g "+in.Package)
	case f.Receipt == nil || f.Receipt.Invalid != "":
		return refuse(api.Unverified, "it has no valid install", "run: agentctl integrations install "+in.Name)
	case len(f.Receipt.Drift) > 0:
		return refuse(api.Drifted, f.Receipt.Drift[0], "run: agentctl integrations repair "+in.Name)
	}
	return nil
}

// measure opens an exercise, has attempt make it in a scratch directory, and returns the broker's result.
func (v verifier) measure(
	ctx context.Context, spec api.ExerciseSpec, attempt func(context.Context, api.Exercise, string) error,
) (level.Result, error) {
	dir, err := os.MkdirTemp("", "agentctl-verify")
	if err != nil {
		return level.Result{}, err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return level.Result{}, err
	}
	spec.Tool, spec.Install = v.Name, v.facts.Receipt.Configuration
	exercise, err := promptly(ctx, v.conn, api.BeginExercise, spec)
	if err != nil {
		return level.Result{}, err
	}
	end := api.ExerciseEnd{ID: exercise.ID}
	if err := attempt(ctx, exercise, dir); err != nil {
		end.Failure = err.Error()
	}
	return promptly(ctx, v.conn, api.FinishExercise, end)
}

func promptly[P, R any](ctx context.Context, conn *rpc.Conn, method api.Method[P, R], params P) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	return method.Call(ctx, conn, params)
}

// probe runs [Integration.Probe] in a run like the tool's own.
func (v verifier) probe(ctx context.Context, e api.Exercise, dir string) error {
	if i := slices.IndexFunc(v.facts.Bypasses, func(s level.Sighting) bool { return s.Bypass.Reroutes() }); i >= 0 {
		seen := v.facts.Bypasses[i]
		return fmt.Errorf("nothing adjudicates the path: %s (%s)", seen.Bypass.Text(), seen.Where)
	}
	self := []string{"integrations", "probe", v.Name}
	status, output, err := v.run(ctx, settings.Encode(e), launch.Options{
		Command: append([]string{"agentctl"}, self...), Self: self, Dir: dir, Workspace: dir, Exercise: e.ID,
	})
	if err == nil && status != 0 {
		err = errors.New(output)
	}
	return err
}

// run makes a run with the tool's profile, confined unless the user's own runs
// are not. It returns the exit status and the last line of output.
func (v verifier) run(ctx context.Context, stdin []byte, o launch.Options) (status int, last string, err error) {
	ctx, cancel := context.WithTimeout(ctx, VerifyTimeout)
	defer cancel()
	var streams [2]*os.File
	for i := range streams {
		if streams[i], err = os.CreateTemp("", "agentctl-verify"); err != nil {
			return 0, "", err
		}
		defer os.Remove(streams[i].Name())
		defer streams[i].Close()
	}
	if _, err := streams[0].WriteAt(stdin, 0); err != nil {
		return 0, "", err
	}
	latest := v.facts.Observed.Launch
	o.Profile, o.NoSandbox = v.facts.Receipt.Profile, !latest.Time.IsZero() && !latest.Confined
	o.Streams = []*os.File{streams[0], streams[1], streams[1]}
	result, err := launch.Run(ctx, o)
	if ctx.Err() != nil {
		err = fmt.Errorf("it timed out after %v", VerifyTimeout)
	}
	output, _, _ := readFile(streams[1].Name()) // only to explain a failure
	output = bytes.TrimSpace(output)
	return result.Exit, strings.ToValidUTF8(string(output[bytes.LastIndexByte(output, '\n')+1:]), ""), err
}
