//go:build same && linux

package same

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"testing"
)

//go:embed known.txt
var known string

// judge fails a job for each difference that known.txt does not list, and for each entry that no longer differs.
func judge(t *testing.T, found []string) {
	t.Helper()
	unexplained, stale := sift(known, strings.TrimPrefix(t.Name(), "Test"), found)
	for _, entry := range stale {
		t.Errorf("wanted a difference, and got none; remove this line from known.txt: %s", entry)
	}
	if len(unexplained) > 0 {
		t.Errorf("wanted the same outcome inside as outside; got %d differences:\n%s",
			len(unexplained), strings.Join(unexplained[:min(len(unexplained), 40)], "\n"))
	}
}

func sift(list, job string, found []string) (unexplained, stale []string) {
	unexplained = slices.Clone(found)
	for entry := range strings.Lines(list) {
		fields := strings.Fields(entry)
		if len(fields) < 3 || fields[0] != job {
			continue
		}
		explains := regexp.MustCompile(fields[1]).MatchString
		if !slices.ContainsFunc(found, explains) {
			stale = append(stale, entry)
		}
		unexplained = slices.DeleteFunc(unexplained, explains)
	}
	return unexplained, stale
}

func TestTheListExcusesOnlyWhatItNamesAndOnlyWhileItDiffers(t *testing.T) {
	found := differences([]string{"exit: 0", "output: a", "output: b"}, []string{"exit: 0", "output: b", "output: c"})
	unexplained, stale := sift("Tool/job :.a$ a reason\nTool/job mended a reason\nTool/other . a reason\n", "Tool/job", found)
	if want := []string{"inside output: c"}; !slices.Equal(unexplained, want) {
		t.Errorf("wanted %q unexplained; got %q", want, unexplained)
	}
	if want := []string{"Tool/job mended a reason\n"}; !slices.Equal(stale, want) {
		t.Errorf("wanted %q stale; got %q", want, stale)
	}
}
