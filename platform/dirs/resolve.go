package dirs

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// maxLinks is how many links the kernel follows in one path.
const maxLinks = 40

// Follow follows the links in an absolute path as the kernel would, dangling ones
// too. What does not exist yet is kept as written. Only a loop is an error.
func Follow(path string) (string, error) { return follow(path, os.Readlink) }

func follow(path string, readLink func(string) (string, error)) (string, error) {
	resolved, rest := "/", path
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if name == "" {
			continue
		}
		next := filepath.Join(resolved, name)
		target, err := readLink(next)
		if err != nil {
			resolved = next
			continue
		}
		links++
		if links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, nil
}

// Resolve is Follow for a path that may be relative. A loop, through which
// nothing can be reached, is kept as written.
func Resolve(path string) string { return new(Resolver).Resolve(path) }

// A Resolver resolves many paths that share their directories, and looks at each
// name once. The zero value is ready for use.
type Resolver struct {
	// Links are those that were followed.
	Links []string
	seen  map[string]linkAnswer
}

type linkAnswer struct {
	target string
	err    error
}

// Resolve is the function of that name, with what r has already seen.
func (r *Resolver) Resolve(path string) string {
	resolved, _ := r.Trace(path)
	return resolved
}

// Trace is Resolve, and also returns the links on the way.
func Trace(path string) (resolved string, links []string) { return new(Resolver).Trace(path) }

// Trace is the function of that name, with what r has already seen.
func (r *Resolver) Trace(path string) (resolved string, links []string) {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd() // if it is gone, the root stands in
		path = dir + "/" + path
	}
	resolved, err := follow(path, func(name string) (string, error) {
		target, err := r.readLink(name)
		if err == nil {
			links = append(links, name)
		}
		return target, err
	})
	if err != nil {
		return filepath.Clean(path), links
	}
	return resolved, links
}

func (r *Resolver) readLink(path string) (string, error) {
	if answer, ok := r.seen[path]; ok {
		return answer.target, answer.err
	}
	if r.seen == nil {
		r.seen = map[string]linkAnswer{}
	}
	answer := r.seen[filepath.Dir(path)]
	if !os.IsNotExist(answer.err) { // below what is missing there is no need to look
		answer.target, answer.err = os.Readlink(path)
	}
	if answer.err == nil {
		r.Links = append(r.Links, path)
	}
	r.seen[path] = answer
	return answer.target, answer.err
}

// Exists is the function of that name for a path that r has resolved, with what it saw then.
func (r *Resolver) Exists(resolved string) bool {
	_, err := r.readLink(resolved)
	return errors.Is(err, syscall.EINVAL) // it is there, and is no link
}

// Existing is Resolve for a path that must exist.
func Existing(path string) (string, error) {
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	return Resolve(path), nil
}

// Exists reports whether path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// WithinAny reports whether path is Within one of dirs.
func WithinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}

// Unique sorts paths in place and drops the repeats. A directory comes before
// what it holds.
func Unique(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
}

// AccountHome is the home that the user's account names, where ssh looks whatever
// $HOME says. It is "" for a user without an account.
func AccountHome() string {
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}
