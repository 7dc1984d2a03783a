package ui

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/later"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// A heldRow is a change of the run's that waits for the user.
type heldRow struct{ Name, Query string }

func listHeld(run *changes.Run, all []changes.Change) (rows []heldRow) {
	for _, c := range all {
		if c.Held && len(rows) < pageSize {
			rows = append(rows, heldRow{run.Rel(c.Path), url.Values{"id": {run.ID}, "path": {c.Path}}.Encode()})
		}
	}
	return rows
}

// acceptance plans accepting the path that a request names, and returns the whole of that change as a patch.
func (s *server) acceptance(r *http.Request) (*later.Acceptance, string, error) {
	run, err := s.find(r)
	if err != nil {
		return nil, "", err
	}
	acceptance, err := later.Accept(s.Layout, run.Workspace, []string{r.FormValue("path")}, false)
	if err != nil {
		return nil, "", err
	}
	if acceptance.Empty() {
		return nil, "", api.Errorf(api.Usage, "that change is no longer held")
	}
	var patch strings.Builder
	acceptance.Show(&patch)
	return acceptance, patch.String(), nil
}

func textDigest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

type acceptView struct {
	Path, Query, Digest string
	Lines               []patchLine
	Masked              bool
}

func (s *server) previewAccept(r *http.Request) (v acceptView, err error) {
	_, patch, err := s.acceptance(r)
	v.Path, v.Digest = r.FormValue("path"), textDigest(patch)
	v.Query = url.Values{"id": {r.FormValue("id")}, "path": {v.Path}}.Encode()
	shown := patch
	if r.FormValue("secrets") != "shown" {
		shown, _ = s.Scanner.Redact(patch)
	}
	v.Lines, v.Masked = patchLines(shown), shown != patch
	return v, err
}

// accept puts in place only what its preview showed.
func (s *server) accept(r *http.Request, _ *rpc.Conn) (string, error) {
	acceptance, patch, err := s.acceptance(r)
	if err != nil {
		return "", err
	}
	if textDigest(patch) != r.FormValue("plan") {
		return "", errPlanChanged
	}
	left, err := acceptance.Apply()
	if err == nil && len(left) > 0 {
		err = api.Errorf(api.Drifted, "%s was left alone: %s", left[0].Path, left[0].Reason).
			WithHint("To replace it: agentctl accept --force PATH")
	}
	return "Accepted " + view.Text(r.FormValue("path")) + ".", err
}

func (s *server) drop(r *http.Request, _ *rpc.Conn) (string, error) {
	run, err := s.find(r)
	if err != nil {
		return "", err
	}
	path := r.FormValue("path")
	return "Dropped the change to " + view.Text(path) + ".", s.store.Drop(run.Workspace, []string{path})
}
