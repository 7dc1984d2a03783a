package launch

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"agentctl/platform/dirs"
)

// existing returns the absolute, link-free path of something that exists.
func existing(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// resolve follows the links in a path, even to where nothing exists yet.
func resolve(path string) string { return (&resolver{}).resolve(path) }

// A resolver resolves many paths that share their directories.
type resolver struct {
	known map[string]string
	// missing holds what does not exist, below which there is no need to look.
	missing map[string]bool
	// links are those that were followed. Each could be made to point elsewhere.
	links []string
}

func (r *resolver) resolve(path string) string {
	if r.known == nil {
		r.known, r.missing = map[string]string{"/": "/"}, map[string]bool{}
	}
	if path, _ = filepath.Abs(path); path == "" { // the working directory is gone
		path = "/"
	}
	if resolved, ok := r.known[path]; ok {
		return resolved
	}
	dir := r.resolve(filepath.Dir(path))
	here := filepath.Join(dir, filepath.Base(path))
	r.known[path] = here // which also ends a loop of links
	if r.missing[dir] {
		r.missing[here] = true
		return here
	}
	target, err := os.Readlink(here)
	if err != nil {
		r.missing[here] = os.IsNotExist(err)
		return here
	}
	r.links = append(r.links, here)
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	r.known[path] = r.resolve(target)
	return r.known[path]
}

func withinAny(found []string, path string) bool {
	return slices.ContainsFunc(found, func(dir string) bool { return dirs.Within(dir, path) })
}

// accountHome is where ssh looks, whatever $HOME says.
func accountHome() string {
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}

func unique(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
