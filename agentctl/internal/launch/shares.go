package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"agentctl/agentctl/internal/confine"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// sharing is what has been shared with a run.
type sharing struct {
	mu   sync.Mutex
	list []action.Shared
	// unmade holds the offered paths that do not exist yet, and whether each is to be a directory.
	unmade map[string]bool
	// offered holds the ports of the run's servers that the user has been asked about.
	offered []uint16
	// published holds the listener of each port that is published.
	published map[action.Shared]net.Listener
}

// shares returns what is shared now.
func (l *launch) shares() []action.Shared {
	l.sharing.mu.Lock()
	defer l.sharing.mu.Unlock()
	return slices.Clone(l.sharing.list)
}

// Remembered returns the shares that the user keeps for a workspace, and that can still be made.
// It tells skip of the others.
func Remembered(ctx context.Context, conn *rpc.Conn, workspace string, skip func(string)) ([]action.Shared, error) {
	kept, err := api.ListShares.Call(ctx, conn, api.ShareChange{Workspace: workspace})
	var shares []action.Shared
	for _, k := range kept {
		switch now, err := confine.Resolve(k.Shared); {
		case k.Approval == "":
		case err != nil, now != k.Shared: // a link now leads to something that the user did not name
			skip(fmt.Sprintf("%s is not shared, since it is no longer there; to forget it: agentctl share --remove --%s",
				k.Path, k.Shared))
		default:
			shares = append(shares, k.Shared)
		}
	}
	return shares, err
}

// gatherShares lists what the run starts with: what the flags name, and what is remembered.
func (l *launch) gatherShares(conn *rpc.Conn) error {
	named := l.Shares
	if !l.inRun && l.Task == "" && l.Exercise == "" { // a task has been given those of its requester
		kept, err := Remembered(l.ctx, conn, l.Workspace, l.notes.say)
		if err != nil {
			return err
		}
		named = slices.Concat(named, kept)
	}
	named, err := l.withEditor(named)
	if err != nil {
		return err
	}
	for _, shared := range named {
		resolved, err := confine.Resolve(shared)
		if err != nil {
			return err
		}
		if !slices.Contains(l.sharing.list, resolved) {
			l.sharing.list = append(l.sharing.list, resolved)
		}
	}
	l.plan.Shares = named
	return nil
}

// openShares puts in place those of the first shares that need a running sandbox.
func (l *launch) openShares() error {
	l.sharing.mu.Lock()
	defer l.sharing.mu.Unlock()
	for _, shared := range l.sharing.list {
		if shared.Path != "" {
			continue
		}
		switch err := l.shareNetwork(shared, true); {
		case err != nil && slices.Contains(l.Shares, shared):
			return err
		case err != nil: // it is only remembered, and another run may have the port
			l.notes.say("the run goes without a share: " + err.Error())
		}
	}
	return nil
}

func (l *launch) serveShares(conn *rpc.Conn) {
	api.MakeSignature.Serve(conn, l.makeSignature)
	api.GiveShare.Serve(conn, func(_ context.Context, shared action.Shared, _ []*os.File) (api.None, error) {
		return api.None{}, l.setShare(shared, true)
	})
	api.FindShares.Serve(conn, func(_ context.Context, uses []api.PathUse, _ []*os.File) ([]action.Shared, error) {
		return l.lacks(uses), nil
	})
	api.TakeShare.Serve(conn, func(_ context.Context, shared action.Shared, _ []*os.File) (api.None, error) {
		return api.None{}, l.setShare(shared, false)
	})
}

// setShare puts a share that the broker has allowed in place, or takes it back.
func (l *launch) setShare(shared action.Shared, on bool) (err error) {
	s := &l.sharing
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case slices.Contains(s.list, shared) == on:
		return nil
	case shared == editorShare && on && l.editor == nil && !l.NoSandbox:
		err = errors.New("the editor can be shared only at launch: start the run again with --editor")
	case shared.Path == "":
		err = l.shareNetwork(shared, on)
	case !l.NoSandbox:
		err = l.sharePath(shared, on)
	}
	if err != nil {
		return err
	}
	s.list = slices.DeleteFunc(s.list, func(other action.Shared) bool { return other == shared })
	if on {
		s.list = append(s.list, shared)
	}
	return nil
}

// requestShare asks for a share that the run wants, and waits up to wait for a person even
// if nobody is watching. If it returns nil, the share is in place.
func (l *launch) requestShare(ctx context.Context, shared action.Shared, wait time.Duration) error {
	request := api.ShareRequest{Run: l.info().ID, Share: shared, Seconds: wait.Seconds()}
	answer, err := api.RequestShare.Call(ctx, l.broker(), request)
	if err == nil && answer.Verdict != action.Allow {
		err = api.Errorf(api.Denied, "%s", answer.Reason)
	}
	return err
}
