package later

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/gitrepo"
	"agentctl/agentctl/internal/homecopy"
	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/store"
	"agentctl/platform/dirs"
	"agentctl/platform/sensitive"
)

// anyContent is the approval of a write whose content was not known yet.
const anyContent = "*"

// Facts are what judging a run's changes needs of its start. They are on disk from when the run first writes a
// trigger until it has been settled, so that another process can do that.
type Facts struct {
	ID        string `json:"run"`
	Workspace string `json:"workspace"`
	// Dir is where the run began, and Common is git's directory for the workspace.
	Dir    string `json:"dir"`
	Common string `json:"common,omitzero"`
	// Writable are the paths that the run can change.
	Writable []string                     `json:"writable"`
	Named    map[string]sensitive.Trigger `json:"named,omitzero"`
	// Tips are the commits that each repository had, by its root.
	Tips    map[string][]string `json:"tips,omitzero"`
	Remotes []string            `json:"remotes,omitzero"`
	Copies  []*homecopy.Copy    `json:"copies,omitzero"`
}

// A Watch judges one run's changes. It is safe for concurrent use.
type Watch struct {
	Facts
	Dirs  dirs.Layout
	Tools *toolenv.Tools
	// Run is where the changes are saved. It is nil for a task, whose parent holds them.
	Run *changes.Run
	// Keeper becomes readable when nothing is left of the run. It may be nil.
	Keeper *os.File
	// Stderr is where the watchdog speaks.
	Stderr *os.File
	// Ask reports whether a change may be made and whether the user said so, Tell gives them a notice, and
	// Refuse explains a refusal.
	Ask    func(q Question, atOnce bool) (allowed, approved bool)
	Tell   func(text string)
	Refuse func(path, why string)
	// KeepPolicy has a project's present rules stay in force until the run ends, whatever becomes of their file.
	KeepPolicy func(project string) error

	mu          sync.Mutex
	approved    map[string]string // a digest by path
	removed     map[string]Version
	installDir  string
	installEnds time.Time
	untold      []string

	arming   sync.Mutex
	watchdog *exec.Cmd
	lifeline *os.File

	telling sync.Mutex
	ended   bool

	reading      sync.Mutex
	objects      map[string]*objects
	remoteTips   []string
	askedRemotes time.Time
}

// NewWatch returns a Watch for the run that facts describe.
func NewWatch(facts Facts, layout dirs.Layout, tools *toolenv.Tools) *Watch {
	return &Watch{
		Facts: facts, Dirs: layout, Tools: tools,
		approved: map[string]string{}, removed: map[string]Version{}, objects: map[string]*objects{},
	}
}

// ReadTips notes the commits that the user has. Call it before the run's command starts.
func (w *Watch) ReadTips() {
	w.Tips = map[string][]string{}
	for _, root := range w.Writable {
		if gitrepo.IsRoot(root) && w.Tools.Find("git") != "" {
			w.Tips[root] = w.tips(root)
		}
	}
}

func (w *Watch) git() gitrepo.Git { return w.Tools.Git }

func (w *Watch) roots() []string {
	w.arming.Lock()
	defer w.arming.Unlock()
	return w.Writable
}

// AddRoot has changes below a path judged too. Call it before the run can write there.
func (w *Watch) AddRoot(path string) error {
	w.arming.Lock()
	defer w.arming.Unlock()
	if slices.Contains(w.Writable, path) {
		return nil
	}
	w.Writable = append(slices.Clip(w.Writable), path)
	if w.watchdog == nil {
		return nil
	}
	return factsFile(w.factsPath()).Write(w.Facts)
}

func digest(path string, v Version) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s\x00%o\x00%s", path, v.Mode&unix.S_IFMT, v.Content)))
}

func stateDir(layout dirs.Layout, workspace string) string {
	return filepath.Join(layout.UserState, "later", rundir.Digest(workspace))
}

func factsFile(path string) store.File[Facts] {
	return store.File[Facts]{Path: path, Version: 1, Remedy: "look at that run with agentctl diff, then delete the file"}
}

func (w *Watch) factsPath() string { return filepath.Join(stateDir(w.Dirs, w.Workspace), "runs", w.ID) }

// WatchdogCommand is the hidden command of agentctl that calls [Watchdog].
const WatchdogCommand = "hold-after"

// Arm makes sure that the run is settled even if this process is killed.
func (w *Watch) Arm() error {
	w.arming.Lock()
	defer w.arming.Unlock()
	if w.watchdog != nil || w.Run == nil {
		return nil
	}
	self, err := os.Executable()
	if err = cmp.Or(err, factsFile(w.factsPath()).Write(w.Facts)); err != nil {
		return err
	}
	end, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer end.Close()
	cmd := exec.Command(self, WatchdogCommand, w.factsPath())
	cmd.Dir, cmd.Stdin, cmd.Stderr, cmd.SysProcAttr = "/", end, w.Stderr, &syscall.SysProcAttr{Setsid: true}
	if w.Keeper != nil {
		cmd.Stdout = w.Keeper
	}
	if err := cmd.Start(); err != nil {
		lifeline.Close()
		return err
	}
	w.watchdog, w.lifeline = cmd, lifeline
	return nil
}

// keeperLimit is how long a sandbox has to end once its launcher has gone.
const keeperLimit = 30 * time.Second

// Watchdog settles a run once its launcher has gone, which closes standard input. Standard output is the Keeper.
func Watchdog(layout dirs.Layout, path string) ([]string, error) {
	_, _ = os.Stdin.Read(make([]byte, 1))
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Poll([]unix.PollFd{{Fd: 1, Events: unix.POLLIN}}, int(keeperLimit.Milliseconds()))
	}
	return settleAbandoned(layout, path, true)
}

// Recover settles the runs of a workspace that ended with nobody left to do so, as when the machine stopped. It
// returns what the user should be told.
func Recover(layout dirs.Layout, workspace string) (notes []string, err error) {
	paths, _ := filepath.Glob(filepath.Join(stateDir(layout, workspace), "runs", "[^.]*")) // the pattern is sound
	for _, path := range paths {
		more, failed := settleAbandoned(layout, path, false)
		notes, err = append(notes, more...), errors.Join(err, failed)
	}
	return notes, err
}

func settleAbandoned(layout dirs.Layout, path string, fresh bool) ([]string, error) {
	if lock, err := os.Open(path); err == nil {
		defer lock.Close()
		_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX) // whoever had it has removed the file
	}
	facts, err := factsFile(path).Read()
	if err != nil || facts.ID == "" {
		return nil, err
	}
	w := NewWatch(facts, layout, toolenv.NewTools(os.Environ(), func() []string { return facts.Writable }))
	if w.Run, err = changes.Open(layout).Find(facts.Workspace, facts.ID); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	if !fresh && w.Run.Live() {
		return nil, nil
	}
	missed := w.Run.CatchUp()
	// Long afterwards, a file that has changed since is the user's own.
	held, notes, err := w.settle(fresh)
	if len(held) > 0 {
		notes = append(notes, "run "+w.ID+" was cut short; "+Summary(w.Run, held))
	}
	return notes, errors.Join(missed, err)
}

// Settle holds what is not harmless, once nothing of the run is left. It returns the paths that it held, and what else
// the user should be told.
func (w *Watch) Settle() (held, notes []string, err error) {
	w.telling.Lock()
	w.ended = true
	w.telling.Unlock()
	if w.Run == nil {
		return nil, nil, nil
	}
	held, notes, err = w.settle(true)
	if w.watchdog != nil {
		_ = w.watchdog.Process.Kill()
		_ = w.watchdog.Wait()
		w.lifeline.Close()
	}
	return held, notes, err
}

func (w *Watch) settle(force bool) (held, notes []string, err error) {
	run := w.Run
	found, err := w.examine(run, nil)
	for _, f := range found {
		held = append(held, f.path)
		err = errors.Join(err, w.keepAllowances(f.path))
	}
	if len(held) > 0 {
		plan, failed := run.Plan(changes.Selection{Paths: held}, force)
		if failed != nil {
			return nil, nil, failed
		}
		_, failed = plan.Apply(changes.KindHold)
		for _, left := range plan.Left {
			held = slices.DeleteFunc(held, func(path string) bool { return path == left.Path })
			notes = append(notes, run.Rel(left.Path)+" could not be held, and may make a program run: "+left.Reason)
		}
		err = errors.Join(err, failed)
	}
	for _, c := range w.Copies {
		failed := c.Settle("", func(proposals []changes.Proposal) error {
			for _, p := range proposals {
				held = append(held, p.Path)
			}
			return run.Propose(proposals)
		})
		if failed != nil {
			notes = append(notes, failed.Error())
		}
	}
	if err = errors.Join(err, w.noteCommits(run)); err == nil {
		_ = os.Remove(w.factsPath()) // most runs have none
	}
	return held, notes, err
}

// A finding is a change that is not harmless.
type finding struct{ path, concern string }

// examine judges what is now at the paths that a run has changed, or at those of them that are given.
func (w *Watch) examine(run *changes.Run, paths []string) (found []finding, err error) {
	defer w.forgetObjects()
	all, err := run.Changes(changes.Selection{Paths: paths})
	for _, c := range all {
		linkInGit := c.After.IsLink() && sensitive.InGitDirectory(c.Path)
		if c.Held || (!linkInGit && w.trigger(c.Path) == sensitive.Never) {
			continue
		}
		before, after := Version{Mode: c.Before.Mode, Content: []byte(c.Before.Target)}, Read(c.Path)
		if c.Before.IsFile() {
			before.fill(run.Before(c))
		}
		if c.From != "" && sensitive.InGitDirectory(c.Path) && w.Ask != nil {
			continue // it came with its repository, and the supervisor has judged that move
		}
		if c.Before.Links > 1 && after.Content != nil {
			after.Unknown = false // the other names are the user's
		}
		w.mu.Lock()
		approval := w.approved[c.Path]
		w.mu.Unlock()
		if approval == anyContent || (approval == digest(c.Path, after) && !after.Unknown) {
			continue
		}
		if concern := w.Concern(c.Path, before, after); concern != "" {
			found = append(found, finding{c.Path, concern})
		}
	}
	return found, err
}

// maxNamed bounds the paths that one line names.
const maxNamed = 5

// Summary says what is held, and how to put it in place.
func Summary(run *changes.Run, held []string) string {
	var names []string
	for _, path := range held[:min(len(held), maxNamed)] {
		names = append(names, run.Rel(path))
	}
	if len(held) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(held)-maxNamed))
	}
	return "held, since it would run later: " + strings.Join(names, ", ") + " (to put it in place: agentctl accept PATH)"
}

// noteCommits keeps a commit that this run made from vouching for its content in the next.
func (w *Watch) noteCommits(run *changes.Run) error {
	for root, tips := range w.Tips {
		common := gitrepo.Find(root).Common
		moved, _ := run.Changes(changes.Selection{Paths: []string{common}}) // examine has read the same log
		if !slices.ContainsFunc(moved, func(c changes.Change) bool { return strings.HasPrefix(c.Path, common+"/objects/") }) {
			continue
		}
		cmd := w.command(context.Background(), root, "-c", "core.commitGraph=false", "rev-list", "--ignore-missing",
			fmt.Sprint("--max-count=", maxCommits), "--stdin")
		now := strings.Join(w.tips(root), "\n")
		cmd.Stdin = strings.NewReader(strings.Join(append([]string{now}, tips...), "\n^") + "\n")
		out, _ := cmd.Output() // a repository that git cannot read vouches for nothing
		if made := strings.Fields(string(out)); len(made) > 0 {
			if err := w.memory().update(func(m *memory) { m.Made = latest(m.Made, made) }); err != nil {
				return err
			}
		}
	}
	return nil
}
