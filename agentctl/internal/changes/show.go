package changes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"agentctl/agentctl/internal/view"
	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

const (
	// maxUnfolded is how many like changes below one directory are listed one by one.
	maxUnfolded = 20
	// maxPatched is the size of the largest file whose lines are shown.
	maxPatched = 2 << 20
)

// A Row is a line of a summary: one change, or the changes below a directory.
type Row struct {
	// Dir is the directory, if the row stands for one.
	Dir     string
	Changes []Change
	// Bulk says that nobody wants to read them.
	Bulk bool
}

// Rows folds changes for a person to read. Nothing that the user named, or should look at, is folded as bulk.
func (r *Run) Rows(changes []Change, named []string) (rows []Row) {
	// For each directory, how many changes are below it, and the kind that they share.
	count, kind := map[string]int{}, map[string]string{}
	for i := range changes {
		for dir := parent(changes[i].Path); dir != "/" && !dirs.Within(dir, r.Workspace); dir = parent(dir) {
			if count[dir] > 0 && kind[dir] != changes[i].Kind() {
				kind[dir] = ""
			} else {
				kind[dir] = changes[i].Kind()
			}
			count[dir]++
		}
	}
	index := map[string]int{}
	for _, c := range changes {
		row := Row{Dir: r.bulkDir(&c, named)}
		row.Bulk = row.Dir != ""
		for dir := parent(c.Path); count[dir] > 0 && !row.Bulk && len(named) == 0; dir = parent(dir) {
			if count[dir] > maxUnfolded && kind[dir] != "" && kind[dir] != "modified" && !c.Held && !c.RunsLater() {
				row.Dir = dir
			}
		}
		i, ok := index[row.Dir]
		if !ok || row.Dir == "" {
			i, index[row.Dir], rows = len(rows), len(rows), append(rows, row)
		}
		rows[i].Changes = append(rows[i].Changes, c)
	}
	return rows
}

func (r *Run) bulkDir(c *Change, named []string) string {
	dir, rest := inGit(c.Path)
	part := gitPart(rest)
	telling := part == "HEAD" || part == "refs" || part == "config" || part == "hooks" || part == "info"
	switch {
	case c.Held:
		return ""
	case dir != "" && telling && c.After.Exists() && !strings.HasSuffix(rest, ".sample"):
		return ""
	case dir == "":
		rel := r.Rel(c.Path)
		root := bulkRoot(rel)
		if root == "" {
			return ""
		}
		dir = c.Path[:len(c.Path)-len(rel)] + root
	}
	for _, path := range named {
		if dirs.Within(dir, path) {
			return ""
		}
	}
	return dir
}

// A Line is a row in words. Its text is raw.
type Line struct {
	Verb, Name string
	Details    []string
}

// UndoVerbs are the words for the changes that a Plan makes.
func UndoVerbs() map[string]string {
	return map[string]string{"created": "restore", "modified": "revert", "deleted": "remove"}
}

// Line words a row. verbs, if set, are the words for created, modified and deleted.
func (r *Run) Line(row Row, verbs map[string]string) Line {
	c := &row.Changes[0]
	verb, name, details := c.Kind(), r.Rel(c.Path), r.details(c)
	if c.Before.IsDir() || c.After.IsDir() {
		name += "/"
	}
	if len(row.Changes) > 1 {
		var n Counts
		for i := range row.Changes {
			n.add(&row.Changes[i])
		}
		name, details = r.Rel(row.Dir)+"/", []string{view.Count(len(row.Changes), "file")}
		if max(n.Created, n.Modified, n.Deleted) < len(row.Changes) {
			verb = "modified"
		}
	}
	if verbs == nil && len(row.Changes) == 1 && !row.Bulk && c.RunsLater() {
		details = append(details, "you may run this later")
	}
	return Line{cmp.Or(verbs[verb], verb), name, details}
}

// Summarise writes a Line for each row.
func (r *Run) Summarise(w io.Writer, rows []Row, verbs map[string]string) {
	for _, row := range rows {
		words := r.Line(row, verbs)
		line := fmt.Sprintf("  %-9s %s", words.Verb, words.Name)
		if len(words.Details) > 0 {
			line += "  (" + strings.Join(words.Details, "; ") + ")"
		}
		fmt.Fprintln(w, view.Text(line))
	}
}

func (r *Run) details(c *Change) (details []string) {
	if c.From != "" {
		details = append(details, "renamed from "+r.Rel(c.From))
	}
	if c.After.IsLink() {
		details = append(details, "link to "+c.After.Target)
	}
	if c.Kind() == "modified" && kindOf(c.Before) != kindOf(c.After) {
		details = append(details, kindOf(c.Before)+" to "+kindOf(c.After))
	} else if c.Kind() == "modified" && c.Before.Mode != c.After.Mode {
		details = append(details, fmt.Sprintf("mode %03o to %03o", c.Before.Permissions(), c.After.Permissions()))
	}
	if c.Held {
		details = append(details, "held: agentctl accept "+r.Rel(c.Path))
	}
	return details
}

func kindOf(s undo.State) string {
	switch {
	case s.IsFile():
		return "file"
	case s.IsDir():
		return "directory"
	case s.IsLink():
		return "link"
	}
	return "special file"
}

// Patch writes a change as a unified diff. Whatever could mislead a terminal is escaped.
func (r *Run) Patch(w io.Writer, c Change) {
	r.PatchThrough(w, c, func(text string) string { return text })
}

// PatchThrough is Patch for the two texts as filter gives them.
func (r *Run) PatchThrough(w io.Writer, c Change, filter func(string) string) {
	var disk tree
	defer disk.close()
	name := strings.TrimPrefix(view.Text(r.Rel(c.Path)), "/")
	from, to := "a/"+name, "b/"+name
	fmt.Fprintf(w, "diff --git %s %s\n", from, to)
	switch {
	case !c.Before.Exists():
		from = "/dev/null"
		fmt.Fprintf(w, "new file mode %06o\n", c.After.Mode)
	case !c.After.Exists():
		to = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %06o\n", c.Before.Mode)
	case c.Before.Mode != c.After.Mode:
		fmt.Fprintf(w, "old mode %06o\nnew mode %06o\n", c.Before.Mode, c.After.Mode)
	}
	if c.Before.Stamp == c.After.Stamp && c.Before.Target == c.After.Target {
		return
	}
	old, err := r.text(&disk, c.Path, c.Before)
	now, also := r.text(&disk, c.Path, c.After)
	if err = cmp.Or(err, also); err != nil {
		fmt.Fprintf(w, "Not shown (%d bytes, then %d): %s\n", c.Before.Size, c.After.Size, view.Text(err.Error()))
		return
	}
	for line := range strings.Lines(udiff.Unified(from, to, filter(old), filter(now))) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i := range cells {
			cells[i] = view.Text(cells[i])
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
}

func (r *Run) text(disk *tree, path string, state undo.State) (string, error) {
	if !state.IsFile() {
		return state.Target, nil
	}
	data, err := r.content(disk, path, state, maxPatched)
	if bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it is binary")
	}
	return string(data), err
}

// HasText reports whether a change has a patch: a directory's has none.
func (c *Change) HasText() bool {
	return c.Before.IsFile() || c.Before.IsLink() || c.After.IsFile() || c.After.IsLink()
}

// Listed returns what the plan restores, as Changes would list it.
func (p *Plan) Listed() []Change { return withoutImplied(p.Restore) }
