package gitrepo

import (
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

// TrustedRemotes are the remotes that no run added, as git would reach them.
func (r *Repository) TrustedRemotes(layout dirs.Layout) (urls []string) {
	for _, s := range r.Settings {
		if s.isRemoteURL() && !dirs.Exists(distrustMark(layout, s.Value)) {
			urls = append(urls, WithoutLogin(r.rewritten(s.Value)))
		}
	}
	return dirs.Unique(urls)
}

// rewritten applies the longest url.BASE.insteadOf that matches.
func (r *Repository) rewritten(address string) string {
	result, longest := address, 0
	for _, rule := range r.Settings {
		section, base, name := rule.parts()
		rest, matches := strings.CutPrefix(address, rule.Value)
		if matches && section == "url" && name == "insteadof" && len(rule.Value) > longest {
			result, longest = base+rest, len(rule.Value)
		}
	}
	return result
}

// WithoutLogin removes the user and password from a web URL.
func WithoutLogin(address string) string {
	if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	}
	return address
}
