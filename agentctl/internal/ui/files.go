package ui

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentctl/agentctl/internal/changes"
	"agentctl/broker/api"
	"agentctl/broker/learned"
	"agentctl/broker/scan"
	"agentctl/broker/userfs"
)

// A scope is part of a run's changes, as an address names it.
type scope struct {
	Run, Step, Since, Path string
}

// Query is the scope as an address spells it.
func (s scope) Query() string {
	return url.Values{"id": {s.Run}, "step": {s.Step}, "since": {s.Since}, "path": {s.Path}}.Encode()
}

// selected returns the run and the part of it that a request names.
func (s *server) selected(r *http.Request) (run *changes.Run, in scope, part changes.Selection, err error) {
	in = scope{r.FormValue("id"), r.FormValue("step"), r.FormValue("since"), r.FormValue("path")}
	if in.Path != "" {
		part.Paths = []string{in.Path}
	}
	if part.Step, err = stepNumber(in.Step); err != nil {
		return nil, in, part, err
	}
	if part.Since, err = stepNumber(in.Since); err != nil {
		return nil, in, part, err
	}
	run, err = s.find(r)
	return run, in, part, err
}

func stepNumber(text string) (*int, error) {
	if text == "" {
		return nil, nil
	}
	number, err := strconv.Atoi(text)
	return &number, err
}

// A fileList is a stretch of a summary's rows.
type fileList struct {
	Rows []fileRow
	// More is the address of the next stretch, if Rest rows follow.
	More string
	Rest int
}

type fileRow struct {
	changes.Line
	scope
	// Folded says that the row stands for what is below a directory.
	Folded bool
	// Version differs once a live run has changed the row again.
	Version string
}

func listFiles(run *changes.Run, in scope, all []changes.Change, from int) (list fileList) {
	var named []string
	if in.Path != "" {
		named = []string{in.Path}
	}
	rows := run.Rows(all, named)
	rows = rows[min(max(from, 0), len(rows)):]
	if len(rows) > pageSize {
		list.More, list.Rest = "/files?"+in.Query()+"&from="+strconv.Itoa(from+pageSize), len(rows)-pageSize
		rows = rows[:pageSize]
	}
	for _, row := range rows {
		listed := fileRow{Line: run.Line(row, nil), scope: in, Folded: len(row.Changes) > 1}
		listed.Path = row.Changes[0].Path
		listed.Version = fmt.Sprint(len(row.Changes), row.Changes[0].After.Stamp, row.Changes[0].Held)
		if listed.Folded {
			listed.Path = row.Dir
		}
		list.Rows = append(list.Rows, listed)
	}
	return list
}

func (s *server) files(r *http.Request) (fileList, error) {
	run, in, part, err := s.selected(r)
	if err != nil {
		return fileList{}, err
	}
	all, err := run.Changes(part)
	from, _ := strconv.Atoi(r.FormValue("from"))
	return listFiles(run, in, all, from), err
}

type patchView struct {
	scope
	Lines []patchLine
	// Masked says that secrets were replaced.
	Masked bool
}

type patchLine struct{ Kind, Text string }

func (s *server) patch(r *http.Request) (v patchView, err error) {
	run, in, part, err := s.selected(r)
	if err != nil {
		return v, err
	}
	all, err := run.Changes(part)
	if err != nil {
		return v, err
	}
	i := slices.IndexFunc(all, func(c changes.Change) bool { return c.Path == in.Path })
	if i < 0 {
		return v, api.Errorf(api.Usage, "the run has no change to %s", in.Path)
	}
	v.scope = in
	secrets := s.Scanner.NewSession(new(scan.Values))
	learned.New(secrets, learned.Project{
		Files: userfs.Local, Workspace: run.Workspace, Dir: filepath.Dir(in.Path), Confined: true, Tell: func(string) {},
	}).Start()
	var patch strings.Builder
	// Each text is masked whole, since a secret may begin outside the lines that differ.
	run.PatchThrough(&patch, all[i], func(text string) string {
		if r.FormValue("secrets") == "shown" {
			return text
		}
		masked := secrets.Mask(text)
		v.Masked = v.Masked || masked != text
		return masked
	})
	v.Lines = patchLines(patch.String())
	return v, nil
}

// patchLines leaves out the names at a patch's head, which its row has given.
func patchLines(patch string) (lines []patchLine) {
	kinds, inHead := map[byte]string{'+': "added", '-': "removed", '@': "place"}, true
	for line := range strings.Lines(patch) {
		inHead = inHead && line[0] != '@'
		switch {
		case !inHead:
			lines = append(lines, patchLine{kinds[line[0]], strings.TrimSuffix(line, "\n")})
		case kinds[line[0]] == "" && !strings.HasPrefix(line, "diff "):
			lines = append(lines, patchLine{"place", strings.TrimSuffix(line, "\n")})
		}
	}
	return lines
}
