package gitrepo

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentctl/agentctl/internal/rundir"
	"agentctl/platform/dirs"
)

// distrustMark names the empty file that says that an agent added a remote.
func distrustMark(layout dirs.Layout, url string) string {
	return filepath.Join(layout.UserState, "agent-remotes", rundir.Digest(url))
}

// Distrust keeps the remotes that a run has added from being trusted by the next.
func Distrust(layout dirs.Layout, old, now []Setting) error {
	for _, s := range now {
		same := func(o Setting) bool { return o.isRemoteURL() && o.Value == s.Value }
		if !s.isRemoteURL() || slices.ContainsFunc(old, same) {
			continue
		}
		mark := distrustMark(layout, s.Value)
		if err := errors.Join(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, nil, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// TrustedRemotes are the remotes and submodules that no run added, as git would reach them.
func (r *Repository) TrustedRemotes(layout dirs.Layout) (urls []string) {
	for _, s := range r.Settings {
		if s.isRemoteURL() && !dirs.Exists(distrustMark(layout, s.Value)) {
			fetch, _ := r.rewritten(s.Value, "insteadof")
			urls = append(urls, WithoutLogin(fetch), r.pushURL(s))
		}
	}
	return dirs.Unique(urls)
}

// PushRemotes gives the URL that each trusted remote's name pushes to. The name ""
// stands for the one that a bare `git push` most likely means.
func (r *Repository) PushRemotes(layout dirs.Layout) map[string]string {
	urls, last := map[string]string{}, ""
	for _, s := range r.Settings {
		section, remote, name := s.parts()
		if section != "remote" || !s.isRemoteURL() || dirs.Exists(distrustMark(layout, s.Value)) {
			continue
		}
		if name == "pushurl" || urls[remote] == "" {
			urls[remote], last = r.pushURL(s), remote
		}
	}
	if usual := cmp.Or(urls[r.Get("remote.pushdefault")], urls["origin"], urls[last]); usual != "" {
		urls[""] = usual
	}
	return urls
}

func (r *Repository) pushURL(s Setting) string {
	address, changed := r.rewritten(s.Value, "pushinsteadof")
	if !changed || strings.HasSuffix(s.Key, ".pushurl") {
		address, _ = r.rewritten(s.Value, "insteadof")
	}
	return WithoutLogin(address)
}

// rewritten applies the longest url.BASE.KEY that matches.
func (r *Repository) rewritten(address, key string) (result string, changed bool) {
	result, longest := address, 0
	for _, rule := range r.Settings {
		section, base, name := rule.parts()
		rest, matches := strings.CutPrefix(address, rule.Value)
		if matches && section == "url" && name == key && len(rule.Value) > longest {
			result, longest = base+rest, len(rule.Value)
		}
	}
	return result, longest > 0
}

// WithoutLogin removes the user and password from a web URL.
func WithoutLogin(address string) string {
	if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return address
}
