package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"agentctl/broker/harness"
	"agentctl/broker/policy"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
	"agentctl/platform/sensitive"
)

// credentialFiles are the variables by which a tool is told to keep its
// credentials somewhere other than the usual place.
var credentialFiles = []string{
	"AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG",
	"AZURE_CONFIG_DIR", "KUBECONFIG", "GNUPGHOME", "PASSWORD_STORE_DIR", "NETRC", "PGPASSFILE", "XAUTHORITY",
	"GH_CONFIG_DIR", "DOCKER_CONFIG", "SOPS_AGE_KEY_FILE", "npm_config_userconfig", "NPM_CONFIG_USERCONFIG",
}

// locate returns where a place in the home or on the machine really is.
func (c *Plan) locate(place sensitive.Place) (paths, links []string) {
	at := []string{"/" + place.Path}
	if place.Root == sensitive.Home {
		at = c.Vars.Moved(place.Path)
		for _, home := range c.homes {
			at = append(at, filepath.Join(home, place.Path))
		}
	}
	for _, path := range at {
		real, followed := c.resolver.Trace(path)
		paths, links = append(paths, real), append(links, followed...)
	}
	return paths, links
}

// findPlaces lists what must stay hidden, and what must stay as it is, wherever something
// that is shown holds it.
func (c *Plan) findPlaces() {
	for place := range sensitive.All() {
		if place.Root == sensitive.Project {
			continue
		}
		paths, links := c.locate(place)
		c.unchanging = append(c.unchanging, links...)
		secret := place.Class == sensitive.Credential || place.Class == sensitive.HarnessLogin
		switch {
		case secret && place.Root == sensitive.Machine && unix.Access(paths[0], unix.R_OK) != nil:
			// Nearly all are root's, and need no more.
		case secret, place.Class == sensitive.Own && place.Root == sensitive.Home:
			c.credentials = append(c.credentials, paths...)
		default:
			c.unchanging = append(c.unchanging, paths...)
		}
	}
	for _, variable := range credentialFiles {
		for _, path := range filepath.SplitList(c.Vars[variable]) {
			if filepath.IsAbs(path) && path != os.DevNull && !slices.Contains(c.Given, variable) {
				c.credentials = append(c.credentials, c.resolver.Resolve(path))
			}
		}
	}
	for _, h := range harness.All() { // where a variable has moved them
		dir, beside := h.Files.Locate(c.Home, c.Vars[h.Files.Variable])
		for _, name := range h.Files.Credentials {
			if filepath.IsAbs(c.Vars[h.Files.Variable]) {
				c.credentials = append(c.credentials, c.resolver.Resolve(filepath.Join(dir, name)))
				c.unchanging = append(c.unchanging, c.resolver.Resolve(dir), c.resolver.Resolve(cmp.Or(beside, dir)))
			}
		}
	}
	for _, name := range personalCaches {
		c.credentials = append(c.credentials, c.resolver.Resolve(c.inHome(name)))
	}
	// The user's shell will find whatever is put on its PATH in the home.
	for _, dir := range filepath.SplitList(c.Vars["PATH"]) {
		if dirs.WithinAny(c.Writable, c.Home) && dirs.Within(c.Home, dir) && dir != c.Home {
			c.unchanging = append(c.unchanging, c.resolver.Resolve(dir))
		}
	}
}

// isOwn reports whether path is in one of agentctl's directories, and not in a home or a
// workspace that was itself put there.
func (c *Plan) isOwn(path string) bool {
	return slices.ContainsFunc(c.own, func(own string) bool {
		putThere := func(dir string) bool { return dir != own && dirs.Within(own, dir) && dirs.Within(dir, path) }
		return dirs.Within(own, path) && !putThere(c.Home) && !putThere(c.Workspace)
	})
}

// protect adds to more what must be hidden or left unchanged in a view that has it as well as base.
// A share that names such a place is the user's to give, unless it is agentctl's own or a rule's.
func (c *Plan) protect(base, more *sandbox.Policy, named []string) error {
	whole := base.With(more)
	hide := func(path string) {
		if whole.Sight(path).Real() && !slices.Contains(more.Hidden, path) {
			more.Hidden = append(more.Hidden, path)
		}
	}
	keep := func(path string) {
		if whole.Sight(path) == sandbox.Writable {
			more.ReadOnly = append(more.ReadOnly, path)
		}
	}
	for _, path := range c.credentials {
		if !slices.Contains(named, path) {
			hide(path)
		}
	}
	for _, path := range c.unchanging {
		if !slices.Contains(named, path) {
			keep(path)
		}
	}
	for _, path := range append(slices.Clip(c.own), filepath.Dir(c.Scratch.Dir)) {
		hide(path)
	}
	for _, path := range slices.Concat(programs(), c.ownLinks) {
		keep(path)
	}
	if !c.Limits.HasPaths() {
		return nil
	}
	limited, err := c.Limits.Find(named...)
	for _, l := range limited {
		// What is shown below a limited directory would otherwise be an exception to it.
		below := slices.DeleteFunc(slices.Clone(named), func(path string) bool { return !dirs.Within(l.Path, path) })
		for _, path := range append(below, l.Path) {
			if l.Access == policy.Hidden {
				hide(path)
			} else {
				keep(path)
			}
		}
	}
	return err
}

// protectProjects keeps a run from changing agentctl's own files in the projects that it can write. Where
// its launcher judges such changes, only what a link leads to is left to keep.
func (c *Plan) protectProjects(p *sandbox.Policy, projects []string) {
	projects = slices.DeleteFunc(projects, func(path string) bool { return !dirs.Exists(path + "/.") }) // a file
	for place := range sensitive.All() {
		if place.Root != sensitive.Project || place.Class != sensitive.Own { // see protectTriggers
			continue
		}
		for _, dir := range projects {
			real, links := c.resolver.Trace(filepath.Join(dir, place.Path))
			judged := sandbox.Supervised && !c.Nested && len(links) == 0
			if !judged && !slices.Contains(c.Write, real) {
				p.ReadOnly = slices.Concat(p.ReadOnly, links, []string{real})
			}
		}
	}
}
