package later

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/gitrepo"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox/guard"
	"agentctl/platform/sensitive"
	"agentctl/platform/undo"
)

const (
	// installTime is how long after an approval a hooks manager may go on installing its hooks.
	installTime = 10 * time.Second
	// tellDelay lets a file be written before it is looked at.
	tellDelay = 300 * time.Millisecond
)

// A Question is about a change that is not known to be harmless.
type Question struct {
	Path, Program, Concern string
	// Content is what would be there, or nil if that is not known yet.
	Content []byte
}

// shells are asked about before they write. They would go on at once to use a draft that is not in place yet.
var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "fish", "busybox", "tee"}

// Judge rules on a change that the supervisor is about to make.
func (w *Watch) Judge(c guard.Change) guard.Ruling {
	defer w.forgetObjects()
	switch {
	case !w.admitsToPolicy(c, c.Path), !w.admitsToPolicy(c, c.From):
		return guard.Denied
	case c.Op == guard.Remove: // only git's own files and a policy are asked about
		w.remember(c.Path)
		return guard.Allowed
	case c.Op == guard.Link && w.trigger(c.From).AtOnce():
		w.Refuse(c.Path, "it would be a second name for "+c.From+", through which that could change unjudged; copy it")
		return guard.Denied
	case c.Op == guard.Write && filepath.Base(c.Program) == "bwrap" && w.trigger(c.Path).AtOnce():
		return guard.Denied // it wants only something to mount on, and the supervisor gives it that
	case c.Exchange && !w.moves(c, c.Path, c.From):
		return guard.Denied
	case c.Exchange, c.Op == guard.Rename && c.IsDir:
		return ruling(w.moves(c, c.From, c.Path))
	}
	after := Version{Mode: c.Mode, Content: c.Content}
	switch {
	case c.Op == guard.Symlink:
		after.Content = []byte(c.Target)
	case c.Op == guard.Chmod:
		after = Read(c.Path)
		after.Mode = after.Mode&unix.S_IFMT | c.Mode&0o777
	case c.Drafted && after.same(Read(c.Path)) && Read(c.Path).same(after):
		return guard.Denied // it is there already
	case c.Op == guard.Write && !c.Drafted && w.drafts(c):
		return guard.Drafted
	case c.Op == guard.Write && !c.Drafted:
		after.Unknown = true
	case c.From != "" && !after.is(unix.S_IFREG):
		after = Read(c.From)
	}
	return ruling(w.admit(c, c.Path, after))
}

// admitsToPolicy lets git check out another version of a project's policy, if path is part of one. Anything can pose
// as git, so the rules are kept in force first, and the change is held afterwards.
func (w *Watch) admitsToPolicy(c guard.Change, path string) bool {
	root := w.rootOf(path)
	if !sensitive.IsPolicy(root, path) {
		return true
	}
	if filepath.Base(c.Program) != "git" || (c.Op == guard.Link && path == c.From) {
		w.Refuse(path, "it is part of the project's policy; make the change yourself")
		return false
	}
	if err := errors.Join(w.Arm(), w.KeepPolicy(root)); err != nil {
		w.Refuse(path, "the project's rules could not be kept in force: "+err.Error())
		return false
	}
	return true
}

func ruling(allowed bool) guard.Ruling {
	if allowed {
		return guard.Allowed
	}
	return guard.Denied
}

// remember notes what one of git's files held, since a hooks manager removes its files and writes them again.
func (w *Watch) remember(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if v := Read(path); v.is(unix.S_IFREG) && len(v.Content) < maxRemembered && len(w.removed) < maxRemovals {
		w.removed[path] = v
	}
}

// The bounds on what remember keeps.
const (
	maxRemembered = 64 << 10
	maxRemovals   = 1000
)

// drafts reports whether a write to one of git's own files is likely to be harmless, so that its content is worth
// waiting for.
func (w *Watch) drafts(c guard.Change) bool {
	trigger, program := w.trigger(c.Path), filepath.Base(c.Program)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !trigger.AtOnce(), trigger == sensitive.GitPart, slices.Contains(shells, program):
		return false
	case trigger != sensitive.GitHook:
		return !c.Exists || trigger == sensitive.GitLink || program == "cp" // other programs rename a config
	case strings.HasSuffix(c.Path, ".sample"), w.installing(c.Path):
		return false
	}
	return c.Exists || w.removed[c.Path].Mode != 0 || program == "git" || program == "git-lfs"
}

// installing reports whether the user has just let hooks be installed where path is. The caller holds mu.
func (w *Watch) installing(path string) bool {
	return time.Now().Before(w.installEnds) && dirs.Within(w.installDir, path)
}

// moves judges each file that a rename would turn into a trigger.
func (w *Watch) moves(c guard.Change, from, to string) bool {
	allowed := true
	_ = filepath.WalkDir(from, func(old string, entry fs.DirEntry, err error) error {
		path := to + strings.TrimPrefix(old, from)
		was, is := w.trigger(old), w.trigger(path)
		entersGit := sensitive.InGitDirectory(path) && !sensitive.InGitDirectory(old)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		case err != nil && is == sensitive.Never && !entersGit && !sensitive.InDependency(w.rootOf(old), old):
			// No name in it comes to mean more than it did.
		case err != nil: // a directory that cannot be read can be opened up again
			w.Refuse(to, "what is in it cannot be judged: "+err.Error())
			allowed = false
		case entry.IsDir() && is != sensitive.GitPart:
		case is.AtOnce() && is == was:
		case is == sensitive.Never && (entry.Type() != fs.ModeSymlink || !entersGit):
		case is == sensitive.Never && old != from && was.AtOnce():
		default:
			after := Read(old)
			if file, err := os.OpenFile(old, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0); err == nil {
				after.Unknown = after.Unknown || undo.OpenForWriting(file)
				file.Close()
			}
			allowed = w.admit(c, path, after)
		}
		if !allowed {
			return fs.SkipAll
		}
		return nil
	})
	return allowed
}

// admit reports whether path may come to hold after.
func (w *Watch) admit(c guard.Change, path string, after Version) bool {
	trigger := w.trigger(path)
	if trigger == sensitive.Never && !sensitive.InGitDirectory(path) {
		return true // the user has named it, or a rename takes it nowhere that matters
	}
	atOnce := trigger.AtOnce() || trigger == sensitive.Never // which is a link among git's files
	if !atOnce && w.Arm() != nil {
		w.Refuse(path, "nothing would hold it if the launcher were killed")
		return false
	}
	w.mu.Lock()
	before := Read(path)
	if before.Mode == 0 {
		before = w.removed[path]
	}
	installing := w.installing(path)
	if installing {
		w.approved[path] = anyContent
	} else if w.approved[path] == anyContent && c.Op != guard.Chmod {
		w.approved[path] = digest(path, before)
	}
	w.mu.Unlock()
	if installing {
		return true
	}
	if !atOnce && !w.asksFirst(c, trigger, path, before, after) {
		w.tellSoon(path)
		return true
	}
	concern := w.Concern(path, before, after)
	if concern != "" && !w.ask(c, trigger, Question{path, c.Program, concern, after.Content}, after) {
		return false
	}
	if trigger == sensitive.GitConfig {
		return w.noteSettings(path, before, after, concern != "") == nil
	}
	if !atOnce {
		w.tellSoon(path)
	}
	return true
}

// asksFirst reports whether a change is one that a tool which the user starts during the run is likely to meet. That
// is a courtesy, since anything can pose as git.
func (w *Watch) asksFirst(c guard.Change, trigger sensitive.Trigger, path string, before, after Version) bool {
	project := sensitive.ProjectOf(w.rootOf(path), path)
	switch program := filepath.Base(c.Program); {
	case trigger != sensitive.Settings, c.Op == guard.Chmod:
		return false
	case !dirs.Within(w.Workspace, project) || !dirs.Within(project, w.Dir):
		return false
	case program == "git", program == "bwrap", program == "agentctl": // the last is a nested run's supervisor
		return false
	case filepath.Base(filepath.Dir(path)) == "_": // what Husky generates, before git is told of it
		return false
	}
	keys := slices.Concat(allowances(path), plainKeys(path))
	return !onlyChanges(path, keys, before, after) // the harness has just asked about an allowance itself
}

// ask puts a question to the user, and notes what they approved.
func (w *Watch) ask(c guard.Change, trigger sensitive.Trigger, q Question, after Version) bool {
	if after.Unknown {
		q.Content = nil
	}
	if allowed, approved := w.Ask(q, trigger.AtOnce() || trigger == sensitive.Never); !approved {
		return allowed
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !after.Unknown:
		w.approved[q.Path] = digest(q.Path, after)
	case trigger.AtOnce():
		w.approved[q.Path] = anyContent
	}
	if trigger == sensitive.GitHook && c.Op != guard.Chmod {
		w.installDir, w.installEnds = filepath.Dir(q.Path), time.Now().Add(installTime)
	}
	return true
}

// noteSettings keeps the remotes that a config adds from being trusted, and lets a hooks manager fill the directory
// that the user has just let it name.
func (w *Watch) noteSettings(path string, before, after Version, approved bool) error {
	isPlain := !approved && !strings.Contains(strings.ToLower(string(after.Content)), "url")
	old, now := gitrepo.Repository{}, gitrepo.Repository{}
	if !isPlain {
		old.Settings, _ = w.git().Parse(before.Content) // Concern has read both
		now.Settings, _ = w.git().Parse(after.Content)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !approved && w.approved[path] == digest(path, before) {
		w.approved[path] = digest(path, after)
	}
	hooks := now.Get("core.hookspath")
	if approved && hooks != old.Get("core.hookspath") && hooks != "" && filepath.Dir(path) == w.Common {
		w.installDir = strings.TrimSuffix(gitrepo.Path("/", w.Workspace, hooks), "/_")
		w.installEnds = time.Now().Add(installTime)
	}
	return gitrepo.Distrust(w.Dirs, old.Settings, now.Settings)
}

// tellSoon tells the user of a change that will be held, once it has been written.
func (w *Watch) tellSoon(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.untold = append(w.untold, path)
	if len(w.untold) == 1 {
		time.AfterFunc(tellDelay, w.tell)
	}
}

func (w *Watch) tell() {
	w.telling.Lock()
	defer w.telling.Unlock()
	w.mu.Lock()
	paths := w.untold
	w.untold = nil
	w.mu.Unlock()
	if w.ended || w.Run == nil {
		return
	}
	found, _ := w.examine(w.Run.Reopen(), paths) // the end of the run looks again
	for _, f := range found {
		w.Tell(w.Run.Rel(f.path) + " was changed, and " + f.concern + "; it will be held when the run ends")
	}
}
