package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"agentctl/agentctl/internal/changes"
	"agentctl/agentctl/internal/confine"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/policy"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
	"agentctl/platform/sandbox/guard"
)

// mayMake reports whether the rules let a script make a new name, and all that a renamed
// directory would bring along.
func (l *launch) mayMake(c guard.Change) bool {
	allowed := l.limits.DeniesWriting(c.Path) == ""
	if !allowed || c.Op != guard.Rename || !c.IsDir {
		return allowed
	}
	return filepath.WalkDir(c.From, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && l.limits.DeniesWriting(c.Path+path[len(c.From):]) != "" {
			return fs.ErrPermission
		}
		return err
	}) == nil
}

// sharePath changes what the running sandbox shows. The caller holds l.sharing.mu.
func (l *launch) sharePath(shared action.Shared, on bool) error {
	if !on {
		again, err := l.plan.Unshare(shared, l.process.Withdraw)
		for _, other := range again {
			err = errors.Join(err, l.plan.Share(other, l.process.Show))
		}
		return err
	}
	// Only what exists can be shown. Share says if it is still missing.
	var madeAhead []string
	switch isDir, unmade := l.sharing.unmade[shared.Path]; {
	case !unmade || dirs.Resolve(shared.Path) != shared.Path:
	case !isDir:
		_ = unix.Mknod(shared.Path, unix.S_IFREG|0o666, 0)
	case os.Mkdir(shared.Path, 0o777) == nil:
		madeAhead = []string{shared.Path}
	}
	return l.plan.Share(shared, func(more *sandbox.Policy) error {
		for _, path := range more.Writable {
			err := l.saveRoot(path)
			if err == nil && l.later != nil {
				err = l.later.AddRoot(path)
			}
			if err != nil {
				return err
			}
		}
		more.MadeAhead = madeAhead
		return l.process.Show(more)
	})
}

// directoryMakers are the programs whose target is a directory, if it is new.
var directoryMakers = []string{"mkdir", "git", "gh", "tar", "unzip", "rsync", "cargo", "uv", "npm", "npx"}

// lacks returns the shares without which a tool call would fail, or miss what is outside.
func (l *launch) lacks(uses []api.PathUse) (shares []action.Shared) {
	if l.NoSandbox || !sandbox.Changeable {
		return nil
	}
	for _, use := range uses {
		mode, whole := action.ShareWrite, use.Type == action.Move || use.Type == action.Delete
		switch use.Type {
		case action.Read, action.List, action.Execute:
			mode = action.ShareRead
		case action.Write, action.Move, action.Delete:
		default:
			continue
		}
		shared, ok := l.offer(mode, use.Path, whole)
		covers := func(a, b action.Shared) bool {
			return dirs.Within(a.Path, b.Path) && (a.Mode == action.ShareWrite || b.Mode == action.ShareRead)
		}
		if !ok || slices.ContainsFunc(shares, func(s action.Shared) bool { return covers(s, shared) }) {
			continue
		}
		shares = append(slices.DeleteFunc(shares, func(s action.Shared) bool { return covers(shared, s) }), shared)
		if !dirs.Exists(shared.Path) {
			program, _, _ := strings.Cut(use.Command, " ")
			l.noteUnmade(shared.Path, shared.Path != use.Path || slices.Contains(directoryMakers, program))
		}
	}
	return shares
}

// offer is Plan.Offer, but not for a file of the run's own, or one that is not there to be removed.
func (l *launch) offer(mode action.Mark, path string, whole bool) (action.Shared, bool) {
	own := l.plan.View().Sight(path) == sandbox.Own && l.process.Sees(path)
	if !filepath.IsAbs(path) || (own && (mode == action.ShareRead || whole)) || (whole && !dirs.Exists(path)) {
		return action.Shared{}, false
	}
	return l.plan.Offer(mode, filepath.Clean(path), whole)
}

func (l *launch) noteUnmade(path string, isDir bool) {
	l.sharing.mu.Lock()
	defer l.sharing.mu.Unlock()
	if l.sharing.unmade == nil {
		l.sharing.unmade = map[string]bool{}
	}
	l.sharing.unmade[path] = isDir
}

// shareCommand is what the user would type to make a share.
func shareCommand(shared action.Shared) string {
	path := shared.Path
	if strings.ContainsFunc(path, func(r rune) bool {
		return !unicode.IsLetter(r) && !strings.ContainsRune("0123456789/._-", r)
	}) {
		path = toolenv.Quote(path)
	}
	return "agentctl share --" + string(shared.Mode) + " " + path
}

// refused explains a call that the sandbox stopped, unless it would have failed outside too.
func (l *launch) refused(r guard.Refusal) {
	refusal := action.Refusal{What: r.What, Target: r.Path}
	if r.What == "connect" {
		refusal.What, refusal.Why = "connect to", l.whyNoSocket(r.Path)
	} else {
		refusal.Why = l.whyNoWrite(r)
	}
	if refusal.Why != "" {
		l.refuse(refusal)
	}
}

// probedSockets are tried by the C library before it does without.
var probedSockets = []string{
	"/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/run/systemd/journal", "/var/lib/sss",
}

func (l *launch) whyNoSocket(path string) string {
	shared, err := confine.Resolve(action.Shared{Mode: action.ShareSocket, Path: path})
	terminal, _, _ := strings.Cut(toolenv.Parse(l.Environ)["TMUX"], ",")
	switch {
	case err != nil, dirs.WithinAny(probedSockets, shared.Path), dirs.Within(dirs.Resolve(l.dirs.Run), shared.Path):
		return ""
	case l.wired && path == terminal: // a harness asks tmux about its terminal, and does without
		return ""
	}
	return "it is another program's socket; to allow it: " + shareCommand(shared)
}

func (l *launch) whyNoWrite(r guard.Refusal) string {
	path := dirs.Resolve(r.Path)
	sight, rule := l.plan.View().Sight(path), l.limits.DeniesWriting(path)
	if access, id := l.limits.Path(path); access == policy.Hidden && sight == sandbox.Concealed {
		rule = id
	}
	switch {
	case l.hasRefused(r.Path): // whoever judged it has said why
		return ""
	case r.Missing && (sight.Real() || !dirs.Exists(filepath.Dir(path))):
		return ""
	case r.Missing && sight == sandbox.Own: // the tool will make the directory, and keep its own files there
		return ""
	case strings.Contains(path, "/__pycache__"): // Python does without
		return ""
	case dirs.Within(l.scratch.Given(), path):
		return "agentctl made it for this run from your settings; change yours outside, or the project's"
	case rule != "":
		return "the rule " + rule + " denies it; see: agentctl policy show"
	case sight == sandbox.Concealed:
		return "it is hidden from runs; if it is yours to give: " +
			shareCommand(action.Shared{Mode: action.ShareWrite, Path: path})
	case sight == sandbox.Writable:
		return "changing it could affect what runs outside the sandbox; make the change yourself"
	}
	shared, ok := l.plan.Offer(action.ShareWrite, path, false)
	switch {
	case !ok:
		return ""
	case !dirs.Exists(shared.Path):
		return "it is outside the workspace; to allow it, create it and run: " + shareCommand(shared)
	}
	return "it is outside the workspace; to allow it: " + shareCommand(shared)
}

// maxKeptNamed bounds the private changes that are named when a run ends.
const maxKeptNamed = 3

// explainEnding says what would otherwise puzzle the user: a failed command's arguments that it
// could not see, and changes that will not be found outside.
func (l *launch) explainEnding(exit int) {
	if l.NoSandbox {
		return
	}
	separates := func(r rune) bool { return strings.ContainsRune(" \t\n;&|()<>'\"=", r) }
	words := slices.Concat(l.Command, strings.FieldsFunc(strings.Join(l.Command, " "), separates))
	for _, word := range words {
		if exit == 0 || !strings.Contains(word, "/") {
			continue
		}
		if rest, ok := strings.CutPrefix(word, "~/"); ok {
			word = l.home + "/" + rest
		} else if !filepath.IsAbs(word) {
			word = l.Dir + "/" + word
		}
		path := dirs.Resolve(word)
		if shared, ok := l.plan.Offer(action.ShareRead, path, false); ok && !l.hasRefused(path) && !l.plan.HasCopy(path) {
			l.refuse(action.Refusal{
				What: "see", Target: path, Why: "it exists only outside the sandbox; to allow it: " + shareCommand(shared),
			})
		}
	}
	var names []string
	for _, change := range l.process.Private {
		names = append(names, change.Path)
	}
	if len(names) > maxKeptNamed {
		names = append(names[:maxKeptNamed], "...")
	}
	if len(names) > 0 && !l.notes.quiet {
		l.notes.say("kept for this workspace's runs only, and unchanged outside: " + strings.Join(names, ", "))
	}
}

// privateChanges lists what the run changed in its own home and toolchains.
func (l *launch) privateChanges() (listed []changes.Listed) {
	for _, c := range l.process.Private {
		kind := "modified"
		if !c.Existed {
			kind = "created"
		} else if !c.Exists {
			kind = "deleted"
		}
		listed = append(listed, changes.Listed{Path: c.Path, Change: kind, Private: true})
	}
	return listed
}
