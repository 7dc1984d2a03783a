// Package learned reads the files in which a project keeps its secrets, so that a
// session knows their values and need not guess. It lists a few directories and
// never walks the tree. What it reads stays in memory.
package learned

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"agentctl/broker/panics"
	"agentctl/broker/scan"
	"agentctl/broker/userfs"
	"agentctl/platform/dirs"
)

// MaxWatched bounds the directories and files that a Watcher looks at.
const MaxWatched = 1024

// A Project says where to look. Its paths are absolute.
type Project struct {
	Files                userfs.FS
	Workspace, Dir, Home string
	// Confined keeps the Watcher within the workspace, whatever a link says. Otherwise
	// a run could test guesses at a file that it cannot see, by whether they are masked.
	Confined bool
	// Variables are those that the launch left out of the environment.
	Variables map[string]string
	// Tell is given what could not be learned, and why.
	Tell func(text string)
}

// A Watcher keeps a session up with a project's files. It is safe for concurrent
// use, and a nil one does nothing.
type Watcher struct {
	Project
	session *scan.Session

	mu      sync.Mutex
	watched []*entry
	paths   map[string]bool // of watched
	widened bool
	due     time.Time
	indexes map[string]index // by directory, during one look
}

type entry struct {
	path string
	last userfs.Info
}

// New returns a Watcher for session. It reads nothing yet.
func New(session *scan.Session, p Project) *Watcher {
	return &Watcher{Project: p, session: session, paths: map[string]bool{}}
}

// Start learns the variables, and the files in the workspace's root and where
// the run starts. The rest wait for Refresh, so that a launch does not.
func (w *Watcher) Start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	var settings []scan.Setting
	for name, value := range w.Variables {
		settings = append(settings, scan.Setting{Name: name, Value: value})
	}
	w.learn("the environment", settings)
	w.add(w.Workspace)
	w.add(w.Dir)
	w.look()
}

// Refresh learns what has changed. It is called before each request, so it rests
// after a look for some fifty times as long as that takes.
func (w *Watcher) Refresh() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Now().Before(w.due) {
		return
	}
	if !w.widened && w.Workspace != w.Home {
		w.widened = true
		w.widen()
	}
	w.look()
	rest := 100 * time.Microsecond
	if w.Files != userfs.Local {
		rest = 2 * time.Millisecond // each question goes to the run's owner
	}
	w.due = time.Now().Add(min(rest*time.Duration(len(w.watched)), time.Second))
}

// Meet is Refresh for a tool call, whose files and directories are watched from now on, wherever they are.
func (w *Watcher) Meet(paths []string) {
	const most = 32
	if w == nil {
		return
	}
	w.mu.Lock()
	for _, name := range paths[:min(len(paths), most)] {
		if formatOf(name) != nil || w.isProjectDir(name) {
			w.add(name)
			w.due = time.Time{}
		}
	}
	w.mu.Unlock()
	w.Refresh()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due = time.Time{} // the call is about to change things
}

// isProjectDir reports whether name is a directory of the project's own that is not yet watched.
func (w *Watcher) isProjectDir(name string) bool {
	rel, inside := strings.CutPrefix(name, w.Workspace+"/")
	if !inside || w.paths[name] || path.Ext(name) != "" || isForeign(rel) {
		return false
	}
	info, err := w.Files.Stat(name)
	return err == nil && info.Mode.IsDir()
}

var (
	// foreignDirs hold other people's files, or copies.
	foreignDirs = strings.Fields("node_modules vendor venv site-packages testdata fixtures locales i18n")
	// usualDirs are looked in wherever one turns up in a watched directory.
	usualDirs = strings.Fields(`config conf credentials secrets .secrets keys certs env .env .envs environments terraform infra
		deploy docker prisma android supabase .streamlit .vscode instance`)
	// markers, if git tracks one, show a directory to be the root of a part of the project.
	markers = strings.Fields(`package.json composer.json Gemfile pyproject.toml requirements.txt manage.py go.mod Cargo.toml
		pom.xml build.gradle* *.csproj Dockerfile *compose.y*ml main.tf Chart.yaml application.* *.example *.sample .gitignore`)
)

func isForeign(rel string) bool {
	return slices.ContainsFunc(strings.Split(rel, "/"), func(step string) bool {
		return slices.Contains(foreignDirs, step)
	})
}

// widen adds the workspace's own directories, and those that git's index shows to be the roots of its parts.
func (w *Watcher) widen() {
	const most = 64
	names, _ := w.Files.List(w.Workspace) // look reports an error
	for _, name := range names[:min(len(names), most)] {
		if name := path.Join(w.Workspace, name); w.isProjectDir(name) {
			w.add(name)
		}
	}
	x := w.indexOf(w.Workspace)
	for name := range x.names() {
		if len(w.watched) >= MaxWatched/2 {
			break
		}
		dir, base := path.Split(string(name))
		if matchesAny(markers, base) && !isForeign(dir) && dirs.Within(w.Workspace, path.Join(x.root, dir)) {
			w.add(path.Join(x.root, dir))
		}
	}
}

func (w *Watcher) add(name string) {
	switch {
	case w.paths[name]:
	case len(w.watched) < MaxWatched:
		w.paths[name], w.watched = true, append(w.watched, &entry{path: name})
	case formatOf(name) != nil:
		w.Tell(fmt.Sprintf("more than %d files may hold secrets; those in further ones are only guessed at", MaxWatched))
	}
}

// look reads what has changed. What a directory adds is read in the same pass.
func (w *Watcher) look() {
	// A file's time moves in ticks, so one that has just changed could change again unseen.
	const tick = 20 * time.Millisecond
	for i := 0; i < len(w.watched); i++ {
		e := w.watched[i]
		info, err := w.Files.Stat(e.path)
		if err != nil || info == e.last {
			continue
		}
		if time.Since(time.Unix(0, info.Modified)).Abs() > tick {
			e.last = info
		}
		if real, err := w.Files.Resolve(e.path); err != nil || (w.Confined && !dirs.Within(w.Workspace, real)) {
			continue
		}
		if info.Mode.IsDir() {
			err = w.list(e.path)
		} else if info.Mode.IsRegular() {
			err = w.read(e.path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			w.Tell(fmt.Sprintf("the secrets in %s are only guessed at: %v", e.path, err))
		}
	}
	w.indexes = nil
}

func (w *Watcher) list(dir string) error {
	names, err := w.Files.List(dir)
	for _, name := range names {
		if slices.Contains(usualDirs, name) || formatOf(dir+"/"+name) != nil {
			w.add(path.Join(dir, name))
		}
	}
	return err
}

// read learns a file, unless git tracks it: what is committed is no secret, and is often an example.
func (w *Watcher) read(name string) error {
	parse := formatOf(name)
	if parse == nil || w.indexOf(path.Dir(name)).tracks(name) {
		return nil
	}
	data, err := w.Files.Read(name)
	if err != nil {
		return err
	}
	return panics.Catch(func() error {
		w.learn(name, settingsOf(data, parse))
		return nil
	})
}

func (w *Watcher) learn(source string, settings []scan.Setting) {
	if !w.session.Learn(settings) {
		w.Tell(fmt.Sprintf("%d secrets are known, which is the limit; further ones in %s are only guessed at",
			scan.MaxLearned, source))
	}
}
