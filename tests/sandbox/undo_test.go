//go:build linux

package sandbox

import (
	"strings"
	"testing"
)

// listing describes the workspace: names, types, modes, link targets and contents.
const listing = `/usr/bin/find . -printf '%p %y %m %l\n' | /usr/bin/sort
/usr/bin/find . -type f -readable -exec /usr/bin/md5sum {} + | /usr/bin/sort`

// undone runs agentctl undo --yes, requires an exit status, and returns what it printed.
func (u user) undone(status int, args ...string) string {
	u.T.Helper()
	result := u.Run(append([]string{"undo", "--yes"}, args...)...)
	if result.Exit != status {
		u.T.Fatalf("undo %q: wanted status %d; got %+v", args, status, result)
	}
	return result.Stdout
}

func (u user) wantOutside(script, want string) {
	u.T.Helper()
	if got := u.outside(script); got != want {
		u.T.Errorf("%s:\nwanted:\n%s\ngot:\n%s", script, want, got)
	}
}

func TestOneCommandRestoresAWreckedWorkspace(t *testing.T) {
	u := newUser(t).withGit()
	u.outside(`echo .env >.gitignore; echo KEY=1 >.env; echo draft >notes.md; echo edit >>file; ln -s file link
		mkdir -p src/deep node_modules/x; echo a >src/deep/a; echo x >node_modules/x/index.js; chmod 750 src`)
	before := u.outside(listing)
	result := u.sh(confined, `git checkout -q file; rm -rf .env notes.md link node_modules .git/objects; mv src lib
		echo b >lib/deep/a; chmod 700 lib; echo 'all:' >Makefile`)
	u.wantIn(result.Stderr, "destroyed what git cannot restore: .env, .git, file, lib/deep/a and 1 more", "agentctl undo r", "; files: ")
	wrecked := u.outside(listing)

	u.wantIn(u.OK("diff"), "deleted   .env", "-KEY=1", "-edit", "+all:", "Makefile  (you may run this later)", ".git/")
	u.wantIn(u.OK("diff", "--json"), `{"path":"notes.md","change":"deleted","held":false}`)
	if asked := u.Run("undo"); asked.Exit != 9 || u.outside(listing) != wrecked {
		t.Fatalf("with no terminal and no --yes: wanted status 9 and no change; got %+v", asked)
	}
	words := strings.Fields(u.undone(0))
	u.wantOutside(listing, before)
	u.wantIn(u.undone(0), "Nothing to undo")
	u.wantIn(u.OK("diff"), "+all:")

	u.undone(0, words[len(words)-1])
	u.wantOutside("cat file lib/deep/a Makefile; ls -A", "one\nb\nall:\n.git\n.gitignore\nMakefile\nfile\nlib\n")
	u.undone(0)
	u.wantOutside(listing, before)
}
