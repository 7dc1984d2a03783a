package taskrun

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// Request asks for a task on conn, and returns its ID once it is approved. If a
// person has to be asked it calls waiting, whose error withdraws the request.
// conn must be served by a Launcher, unless it is inside a sandbox.
func Request(ctx context.Context, conn *rpc.Conn, spec api.TaskSpec, waiting func(api.Waiting) error) (string, error) {
	asked, done := make(chan api.Waiting, 1), make(chan error, 1)
	api.TaskWaiting.Serve(conn, func(_ context.Context, w api.Waiting, _ []*os.File) (api.None, error) {
		select {
		case asked <- w:
		default:
		}
		return api.None{}, nil
	})
	var task api.Target
	go func() {
		var err error
		task, err = api.RequestTask.Call(ctx, conn, spec)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return task.ID, err
		case w := <-asked:
			if err := waiting(w); err != nil {
				_, _ = api.FinishTask.Call(ctx, conn, api.Target{ID: w.Task})
				return "", err
			}
		}
	}
}

// Execute runs an approved task on the given standard streams, and returns its
// exit status. They should be pipes: a sandbox's must be, and a system broker
// is not allowed to hold one of the user's files.
func Execute(ctx context.Context, conn *rpc.Conn, id string, stdin, stdout, stderr *os.File) (int, error) {
	exit, err := api.ExecuteTask.Call(ctx, conn, api.Target{ID: id}, stdin, stdout, stderr)
	return exit.Status, err
}

// ExecuteHere is Execute on this process's own streams, for a requester that is
// its own launcher.
func ExecuteHere(ctx context.Context, conn *rpc.Conn, id string) (int, error) {
	exit, err := api.ExecuteTask.Call(ctx, conn, api.Target{ID: id})
	return exit.Status, err
}

// ExecuteBeside is Execute for a process in a sandbox, on its own streams. It
// relays those that are not pipes, and passes on the signals that it receives.
func ExecuteBeside(ctx context.Context, conn *rpc.Conn, id string) (int, error) {
	signals := make(chan os.Signal, len(forwarded))
	signal.Notify(signals, forwarded...)
	defer close(signals)
	defer signal.Stop(signals)
	go func() {
		for s := range signals {
			_, _ = api.SignalTask.Call(ctx, conn, api.TaskSignal{ID: id, Signal: int(s.(syscall.Signal))})
		}
	}()

	var r relay
	defer r.drain()
	stdin, stdout := r.pipe(os.Stdin), r.pipe(os.Stdout)
	stderr := stdout // which keeps the order of what is written to both
	if !sameFile(os.Stdout, os.Stderr) {
		stderr = r.pipe(os.Stderr)
	}
	if r.err != nil {
		return 0, r.err
	}
	return Execute(ctx, conn, id, stdin, stdout, stderr)
}

// A relay stands pipes in for this process's standard streams.
type relay struct {
	given   []*os.File
	outputs sync.WaitGroup
	err     error
}

func (r *relay) pipe(stream *os.File) *os.File {
	if info, err := stream.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return stream
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		r.err = err
		return nil
	}
	if stream == os.Stdin {
		go func() {
			defer ours.Close()
			_, _ = io.Copy(ours, stream)
		}()
	} else {
		theirs, ours = ours, theirs
		r.outputs.Go(func() {
			defer ours.Close()
			_, _ = io.Copy(stream, ours)
		})
	}
	r.given = append(r.given, theirs)
	r.err = errors.Join(r.err, syscall.SetNonblock(int(theirs.Fd()), false))
	return theirs
}

// drain waits for the last of the task's output.
func (r *relay) drain() {
	for _, f := range r.given {
		f.Close()
	}
	r.outputs.Wait()
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
