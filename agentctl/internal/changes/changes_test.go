package changes

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"agentctl/broker/api"
	"agentctl/platform/dirs"
	"agentctl/platform/undo"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func FuzzParseIndex(f *testing.F) {
	dir := f.TempDir()
	for _, version := range []string{"2", "3", "4"} {
		git := exec.Command("sh", "-ec", `git init -q; mkdir -p dir; touch dir/a dir/another later; git add dir
			test $0 = 2 || git add -N later; git update-index --index-version $0`, version)
		git.Dir, git.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
		must(f, git.Run())
		data, err := os.ReadFile(filepath.Join(dir, ".git", "index"))
		must(f, err)
		if entries, ok := parseIndex(data); !ok || entries[1].path != "dir/another" || entries[1].object != objectName(nil) {
			f.Errorf("version %s: wanted dir/another, empty, second; got %+v", version, entries)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, ok := parseIndex(data); sameStaged(data, data) != ok {
			t.Errorf("wanted an index to match itself only if it can be read, which is %v", ok)
		}
	})
}

// addPast adds an ended run that deleted a file, some days ago.
func addPast(t *testing.T, s Store, id, workspace string, days int) *Run {
	run, err := s.Begin(Info{ID: id, Kind: KindRun, Workspace: workspace})
	must(t, err)
	saver, err := undo.NewSaver(run.lock, undo.Options{})
	must(t, err)
	must(t, saver.Suppose(workspace+"/"+id, 0o100644, []byte(id), undo.State{}))
	must(t, saver.Close())
	_, err = run.End(0)
	must(t, err)
	run.Started = time.Now().AddDate(0, 0, -days)
	run.Ended = run.Started
	must(t, appendLine(run.path(infoName), run.Info))
	return run
}

func TestAgeDropsNeitherTheLatestRunNorALiveOneNorWhatIsHeld(t *testing.T) {
	s, workspace := Open(dirs.Under(t.TempDir())), t.TempDir()
	live, err := s.Begin(Info{ID: "live", Kind: KindRun, Workspace: workspace})
	must(t, err)
	defer live.lock.Close()
	must(t, addPast(t, s, "old", workspace, 30).Propose([]Proposal{{workspace + "/held", 0o100644, []byte("x")}}))
	addPast(t, s, "recent", workspace, 0)
	addPast(t, s, "latest", workspace, 0)
	addPast(t, s, "abandoned", t.TempDir(), 400)
	for _, c := range []struct {
		days time.Duration
		want []string
	}{{14, []string{"abandoned", "latest", "recent", "hold", "live"}}, {0, []string{"abandoned", "latest", "hold", "live"}}} {
		must(t, s.Prune(Limits{Age: c.days * 24 * time.Hour, Bytes: 1 << 30}))
		runs, err := s.Runs("")
		must(t, err)
		var got []string
		for _, run := range runs {
			if run.Kind == KindHold {
				run.ID = "hold"
			}
			got = append(got, run.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("after %d days: wanted %q; got %q", c.days, c.want, got)
		}
	}
}

func TestANewerStoreIsRefused(t *testing.T) {
	s := Open(dirs.Under(t.TempDir()))
	run := addPast(t, s, "run", t.TempDir(), 0)
	run.Version++
	must(t, appendLine(run.path(infoName), run.Info))
	if _, err := s.Find(run.Workspace, ""); !api.Is(err, api.Incompatible) {
		t.Errorf("wanted to be told to upgrade; got %v", err)
	}
}
