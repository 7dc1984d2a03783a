package ui

import (
	"net/http"

	"golang.org/x/sync/errgroup"

	"agentctl/agentctl/internal/doctor"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/level"
	"agentctl/broker/rpc"
)

type setupView struct {
	Workspace string
	// Shares are those of live runs. One that is kept for a workspace is an approval.
	Shares    []api.Sharing
	Approvals []api.Approval
}

func (s *server) setup(r *http.Request) (v setupView, err error) {
	ctx, conn := r.Context(), s.broker.Load()
	v.Workspace = s.Workspace
	if v.Approvals, err = api.ListApprovals.Call(ctx, conn, api.None{}); err != nil {
		return v, err
	}
	runs, err := api.ListRuns.Call(ctx, conn, api.None{})
	for _, run := range runs {
		shares, _ := api.ListShares.Call(ctx, conn, api.ShareChange{Run: run.ID}) // it may have ended since
		for _, share := range shares {
			if share.Run == run.ID {
				v.Shares = append(v.Shares, share)
			}
		}
	}
	return v, err
}

type toolLevel struct {
	Title, Version string
	level.Status
}

// levels asks the tools side by side, since each may be slow to give its version.
func (s *server) levels(r *http.Request) ([]toolLevel, error) {
	levels := make([]toolLevel, len(s.Tools))
	var group errgroup.Group
	for i, tool := range s.Tools {
		group.Go(func() error {
			facts, err := tool.Facts(r.Context())
			levels[i] = toolLevel{tool.Title, facts.Version, level.Derive(facts)}
			return err
		})
	}
	return levels, group.Wait()
}

func (s *server) doctor(r *http.Request) ([]doctor.Finding, error) {
	return doctor.Examine(r.Context(), s.Layout, s.Workspace), nil
}

func (s *server) revoke(r *http.Request, conn *rpc.Conn) (string, error) {
	revoked, err := api.Revoke.Call(r.Context(), conn, api.Target{ID: r.FormValue("id")})
	return "Revoked the " + view.Text(revoked.What) + ".", err
}

// unshare takes back the share that a live run lists under a name.
func (s *server) unshare(r *http.Request, conn *rpc.Conn) (string, error) {
	change := api.ShareChange{Run: r.FormValue("id")}
	shares, err := api.ListShares.Call(r.Context(), conn, change)
	if err != nil {
		return "", err
	}
	for _, share := range shares {
		if share.String() == r.FormValue("share") {
			change.Share = share.Shared
		}
	}
	if change.Share == (action.Shared{}) {
		return "The run no longer has that share.", nil
	}
	_, err = api.RemoveShare.Call(r.Context(), conn, change)
	return "Took the share back.", err
}
