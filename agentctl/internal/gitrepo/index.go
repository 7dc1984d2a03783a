package gitrepo

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// An Entry is what the index says of a regular file.
type Entry struct {
	Name       string
	Executable bool
	Size       int64
	Modified   time.Time
}

// indexEntry matches what `git ls-files --stage --debug -z` prints for a regular file.
var indexEntry = regexp.MustCompile(
	`(?m)^100(\d+) \w+ 0\t([^\x00]+)\x00  ctime: .*\n  mtime: (\d+):(\d+)\n.*\n.*\n  size: (\d+)`)

// Indexed returns the tracked files at or below names, which are relative to the workspace.
// Git will believe their entries without reading the files.
func (git Git) Indexed(workspace, gitDir string, names []string) ([]Entry, error) {
	entries, err := git.listIndex(workspace, names)
	index, missing := os.Stat(gitDir + "/index")
	if err != nil || missing != nil {
		return nil, err
	}
	// Git reads a file that changed in the second in which the index was written, until
	// the index is written again.
	written := index.ModTime().Truncate(time.Second)
	if !slices.ContainsFunc(entries, func(e Entry) bool { return !e.Modified.Before(written) }) {
		return entries, nil
	}
	const clockLag = 20 * time.Millisecond // of the coarse clock that stamps files
	time.Sleep(min(time.Until(written.Add(time.Second)), time.Second) + clockLag)
	_, _ = git(workspace, nil, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules") // which does
	return git.listIndex(workspace, names)
}

func (git Git) listIndex(workspace string, names []string) (entries []Entry, err error) {
	args := append([]string{"--literal-pathspecs", "ls-files", "--stage", "--debug", "-z", "--"}, names...)
	out, err := git(workspace, nil, args...)
	if err != nil {
		return nil, fmt.Errorf("git cannot list its index: %w", err)
	}
	for _, m := range indexEntry.FindAllStringSubmatch(string(out), -1) {
		number := func(i int) int64 {
			n, _ := strconv.ParseInt(m[i], 10, 64) // the pattern admits only digits
			return n
		}
		entries = append(entries, Entry{m[2], m[1] == "755", number(5), time.Unix(number(3), number(4))})
	}
	return entries, nil
}
