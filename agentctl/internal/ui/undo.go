package ui

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/view"
	"agentctl/broker/api"
	"agentctl/broker/rpc"
)

// mostPreviewed bounds each list of a preview. The counts cover the rest.
const mostPreviewed = 300

// A planView is what an action will do, before the user agrees.
type planView struct {
	Title, Button string
	// Action is the address that does it, and Forced that of the preview which also replaces Left.
	Action, Forced string
	Lines          []changes.Line
	Left, Notes    []changes.Left
	// Paths and LeftPaths count what would be changed and left alone.
	Paths, LeftPaths int
}

func (s *server) plan(r *http.Request) (*changes.Run, scope, *changes.Plan, error) {
	run, in, part, err := s.selected(r)
	if err != nil {
		return nil, in, nil, err
	}
	plan, err := run.Plan(part, r.FormValue("force") != "")
	return run, in, plan, err
}

// digest stands for all that a plan would do.
func digest(plan *changes.Plan) string {
	sum := sha256.New()
	for _, c := range plan.Restore {
		fmt.Fprintf(sum, "%q %v %v\n", c.Path, c.Before, c.After)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func preview(run *changes.Run, plan *changes.Plan, verbs map[string]string) planView {
	listed := plan.Listed()
	v := planView{Paths: len(listed), LeftPaths: len(plan.Left)}
	rows := run.Rows(listed, nil)
	for _, row := range rows[:min(len(rows), mostPreviewed)] {
		v.Lines = append(v.Lines, run.Line(row, verbs))
	}
	relative := func(all []changes.Left) (named []changes.Left) {
		for _, left := range all[:min(len(all), mostPreviewed)] {
			named = append(named, changes.Left{Path: run.Rel(left.Path), Reason: left.Reason})
		}
		return named
	}
	v.Left, v.Notes = relative(plan.Left), relative(plan.Notes)
	return v
}

func (s *server) previewUndo(r *http.Request) (planView, error) {
	run, in, plan, err := s.plan(r)
	if err != nil {
		return planView{}, err
	}
	v := preview(run, plan, changes.UndoVerbs())
	v.Title, v.Button = "Undo run "+run.ID, "Undo"
	switch {
	case in.Path != "":
		v.Title = "Undo " + run.Rel(in.Path)
	case in.Step != "":
		v.Title = "Undo step " + in.Step
	case in.Since != "":
		v.Title = "Undo from step " + in.Since + " on"
	}
	v.Action = "/undo?" + in.Query() + "&plan=" + digest(plan)
	if r.FormValue("force") != "" {
		v.Action += "&force=yes"
	} else {
		v.Forced = "/undo?" + in.Query() + "&force=yes"
	}
	return v, nil
}

var errPlanChanged = api.Errorf(api.Drifted, "nothing was changed: the files are no longer as the preview showed them").
	WithHint("Look at it again.")

// undo does only what its preview showed.
func (s *server) undo(r *http.Request, _ *rpc.Conn) (string, error) {
	_, _, plan, err := s.plan(r)
	if err != nil {
		return "", err
	}
	if digest(plan) != r.FormValue("plan") {
		return "", errPlanChanged
	}
	made, err := plan.Apply(changes.KindUndo)
	if err != nil || made == nil {
		return "Nothing to undo.", err
	}
	done := "Undone. To take that back, undo run " + made.ID + "."
	if len(plan.Left) > 0 {
		done += " Left " + view.Count(len(plan.Left), "path") + " alone."
	}
	return done, nil
}
