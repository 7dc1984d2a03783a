package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// bench is what every row works with: the built programs and a scratch directory.
type bench struct {
	duration          time.Duration
	bin               string
	peerProxy, peerCA string

	ctx      context.Context // ends at an interrupt
	dir      string
	cleanups []func()
	large    *home // see largeRepository
}

func (b *bench) open() (err error) {
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b.cleanup(stop)
	if b.dir, err = b.tempDir(""); err != nil {
		return err
	}
	if b.bin != "" {
		b.bin, err = filepath.Abs(b.bin)
		return err
	}
	b.bin = filepath.Join(b.dir, "bin")
	return b.build(b.bin, "agentctl/agentctl/...", "agentctl/broker/cmd/agent-broker")
}

// build compiles main packages into dir.
func (b *bench) build(dir string, packages ...string) error {
	cmd := exec.CommandContext(b.ctx, "go", append([]string{"build", "-o", dir + "/"}, packages...)...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// cleanup has f run when all rows are done, last added first.
func (b *bench) cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

func (b *bench) close() {
	for _, f := range slices.Backward(b.cleanups) {
		f()
	}
}

// tempDir makes a directory in parent, or in the temporary directory if parent is "".
func (b *bench) tempDir(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "bench")
	if err == nil {
		b.cleanup(func() { os.RemoveAll(dir) })
	}
	return dir, err
}

// A home is a scratch user: a home directory, a workspace and agentctl's state.
type home struct {
	bench       *bench
	dir         string
	state, work string
}

// newHome makes a home in parent ("/dev/shm" for state on tmpfs, "" for the
// temporary directory). A broker that starts in it is stopped at the end.
func (b *bench) newHome(parent string) (*home, error) {
	dir, err := b.tempDir(parent)
	if err != nil {
		return nil, err
	}
	h := &home{bench: b, dir: dir, state: filepath.Join(dir, "state"), work: filepath.Join(dir, "work")}
	b.cleanup(func() { _ = h.command("agentctl", "service", "stop").Run() })
	if err := os.Mkdir(h.state, 0o700); err != nil {
		return nil, err
	}
	return h, os.Mkdir(h.work, 0o700)
}

// command prepares one of the built programs, or any absolute path, to run in
// the workspace with a clean environment.
func (h *home) command(program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(h.bench.bin, program)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir = h.work
	cmd.Env = []string{"HOME=" + h.dir, "AGENTCTL_HOME=" + h.state, "PATH=" + h.bench.bin + ":/usr/bin:/bin"}
	return cmd
}

// A peer is another program that does a row's work.
type peer struct {
	name   string
	sample sampler // nil if it is not installed
}

// onPath returns what prepares a program that is on the benchmark's own PATH, with that PATH, or nil.
func (h *home) onPath(name string) func(args ...string) *exec.Cmd {
	program, err := exec.LookPath(name)
	if err != nil {
		return nil
	}
	return func(args ...string) *exec.Cmd {
		cmd := h.command(program, args...)
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"))
		return cmd
	}
}

// A sampler does one piece of work and returns what it cost.
type sampler func() (float64, error)

// compare takes samples from each side in turn, so that both meet the same
// noise, and returns their medians.
func (b *bench) compare(ours, baseline sampler) (figures, error) {
	m, err := b.medians(ours, baseline)
	if err != nil {
		return figures{}, err
	}
	return figures{Value: m[0], Baseline: m[1]}, nil
}

// compareWith is compare, with a peer beside the two if it is installed.
func (b *bench) compareWith(p peer, ours, baseline sampler) (figures, error) {
	if p.sample == nil {
		return b.compare(ours, baseline)
	}
	m, err := b.medians(ours, baseline, p.sample)
	if err != nil {
		return figures{}, err
	}
	return figures{Value: m[0], Baseline: m[1], Peer: m[2], PeerName: p.name}, nil
}

func (b *bench) medians(sides ...sampler) ([]float64, error) {
	const minSamples = 3
	samples := make([][]float64, len(sides))
	end := time.Now().Add(b.duration * time.Duration(len(sides)))
	for n := 0; n < minSamples || b.ctx.Err() == nil && time.Now().Before(end); n++ {
		for i, side := range sides {
			v, err := side()
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], v)
		}
	}
	medians := make([]float64, len(sides))
	for i, s := range samples {
		slices.Sort(s)
		medians[i] = s[len(s)/2]
	}
	return medians, nil
}

// wallTime samples the milliseconds from a command's start to its exit.
func wallTime(command func() *exec.Cmd) sampler {
	return func() (float64, error) {
		cmd, start := command(), time.Now()
		if err := cmd.Run(); err != nil {
			return 0, fmt.Errorf("%s: %w", cmd, err)
		}
		return milliseconds(time.Since(start)), nil
	}
}

// cpuTime samples the milliseconds of processor time that a command uses.
func cpuTime(command func() *exec.Cmd) sampler {
	return func() (float64, error) {
		var cmd *exec.Cmd
		if _, err := wallTime(func() *exec.Cmd { cmd = command(); return cmd })(); err != nil {
			return 0, err
		}
		return milliseconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()), nil
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
