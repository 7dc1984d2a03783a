package launch

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"agentctl/agentctl/internal/rundir"
	"agentctl/agentctl/internal/toolenv"
	"agentctl/agentctl/internal/truststore"
	"agentctl/platform/dirs"
	"agentctl/platform/sandbox"
	"agentctl/platform/sandbox/network"
)

// hasNetwork reports whether the sandbox takes every connection to the gateway. A
// nested one does not, since only the outermost sees the command's calls.
func (l *launch) hasNetwork() bool { return ownNetwork && !l.NoSandbox && !l.inSandbox }

// prepareNetwork replaces the system's files that say where hosts are and whom to
// trust. Most stay empty until the broker has named its routes and its root.
func (l *launch) prepareNetwork() error {
	if !l.hasNetwork() {
		return nil
	}
	var failures []error
	replace := func(path, source, content string) {
		l.plan.Policy.Replaced[path] = source
		failures = append(failures, os.WriteFile(source, []byte(content), 0o644))
	}
	if dirs.Exists("/etc/hosts") {
		replace(dirs.Resolve("/etc/hosts"), l.hostsFile(), "")
	}
	// One that is kept in /run is out of sight, and the C library then looks in the same place.
	if path := dirs.Resolve("/etc/resolv.conf"); dirs.Exists(path) && !dirs.Within("/run", path) {
		replace(path, filepath.Join(l.scratch.Dir, "resolv.conf"), "nameserver "+network.Nameserver+"\n")
	}
	for _, path := range l.outsideWork(toolenv.SystemRoots) {
		replace(path, l.bundleFile(), "")
	}
	for i, path := range l.outsideWork(l.findJavaStores()) {
		l.javaStores = append(l.javaStores, path)
		replace(path, l.javaFile(i), "")
	}
	if path := filepath.Join(l.home, ".pki", "nssdb"); !dirs.WithinAny(l.plan.Written(), path) {
		l.plan.Policy.Kept = append(l.plan.Policy.Kept, sandbox.Kept{Path: path, Source: l.nssDir()})
	}
	return errors.Join(append(failures, os.Mkdir(l.nssDir(), 0o700))...)
}

// loopbackHosts keeps the names in a hosts file that mean this machine and have no
// route. Any other must reach the gateway as a name, and is looked up there.
func loopbackHosts(hosts string, routed []string) (kept []byte) {
	hasRoute := func(name string) bool {
		return name != "localhost" && net.ParseIP(name) == nil && slices.Contains(routed, strings.ToLower(name))
	}
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		words := slices.DeleteFunc(strings.Fields(line), hasRoute)
		if len(words) > 1 && net.ParseIP(words[0]).IsLoopback() {
			kept = fmt.Appendln(kept, strings.Join(words, " "))
		}
	}
	return kept
}

// outsideWork resolves the files that exist, and leaves out those that the run may write.
func (l *launch) outsideWork(paths []string) (found []string) {
	for _, path := range paths {
		if dirs.Exists(path) {
			found = append(found, dirs.Resolve(path))
		}
	}
	return slices.DeleteFunc(dirs.Unique(found), func(path string) bool { return dirs.WithinAny(l.plan.Writable, path) })
}

// findJavaStores lists where each Java that the user has may keep its certificates.
func (l *launch) findJavaStores() (stores []string) {
	homes := []string{l.vars["JAVA_HOME"]}
	if java := l.tools.Find("java"); java != "" {
		homes = append(homes, filepath.Dir(filepath.Dir(dirs.Resolve(java))))
	}
	for _, dir := range []string{
		"/usr/lib/jvm", l.home + "/.sdkman/candidates/java", l.home + "/.gradle/jdks", l.home + "/.jdks",
		l.home + "/.asdf/installs/java", l.home + "/.local/share/mise/installs/java",
	} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			homes = append(homes, filepath.Join(dir, entry.Name()))
		}
	}
	for _, home := range slices.DeleteFunc(homes, func(home string) bool { return !filepath.IsAbs(home) }) {
		stores = append(stores, home+"/lib/security/cacerts", home+"/jre/lib/security/cacerts")
	}
	return stores
}

func (l *launch) bundleFile() string { return filepath.Join(l.scratch.Given(), toolenv.BundleFile) }
func (l *launch) javaFile(i int) string {
	return filepath.Join(l.scratch.Dir, "cacerts"+strconv.Itoa(i))
}

func (l *launch) hostsFile() string { return filepath.Join(l.scratch.Dir, "hosts") }
func (l *launch) nssDir() string    { return filepath.Join(l.scratch.Dir, "nssdb") }

// openNetwork fills the files, in place under their mounts.
func (l *launch) openNetwork() error {
	if !l.hasNetwork() {
		return nil
	}
	info := l.info()
	hosts, _ := os.ReadFile("/etc/hosts") // if there is none, nothing shows this copy
	if err := rundir.Rewrite(l.hostsFile(), 0o644, loopbackHosts(string(hosts), info.Routed)); err != nil {
		return err
	}
	for i, path := range l.javaStores {
		original, _ := os.ReadFile(path) // or else the system's roots take its place
		system := func() []byte { bundle, _ := os.ReadFile(l.bundleFile()); return bundle }
		if err := rundir.Rewrite(l.javaFile(i), 0o644, truststore.Java(original, system, []byte(info.CA))); err != nil {
			return err
		}
	}
	database, err := truststore.NSS([]byte(info.CA))
	if err == nil {
		err = os.WriteFile(filepath.Join(l.nssDir(), truststore.NSSFile), database, 0o600)
	}
	if err != nil {
		return err
	}
	if info.Confined {
		return nil
	}
	// A broker that could not inspect the sandbox wants the password on its listener too.
	proxy, err := url.Parse(info.Proxy)
	if err != nil {
		return err
	}
	return l.process.LogIn(proxy.User.String())
}
