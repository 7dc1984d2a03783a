//go:build linux

package sandbox

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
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

func TestUndoLeavesAndNamesWhatTheUserHasChangedSince(t *testing.T) {
	u := newUser(t)
	u.outside("for f in during after between mine gone; do echo old >$f; done")
	s := u.begin(confined, `for f in during after between untouched; do echo run >$f; done; mkdir made; rm gone
		echo ready; read x; echo again >between`)
	s.line()
	u.outside("echo own >during; echo own >between; echo own >mine; echo own >made/mine")
	s.resume()
	s.finish()
	u.outside("echo own >after; echo own >gone")

	u.wantIn(u.undone(5), "after: it has changed", "during: it has changed", "gone: it has changed", "between: somebody else")
	u.wantOutside("grep -r . * | /usr/bin/sort", "after:own\nbetween:own\nduring:own\ngone:own\nmade/mine:own\nmine:own\n")
	words := strings.Fields(u.undone(0, "--force"))
	u.wantOutside("grep -r . * | /usr/bin/sort", "after:old\nbetween:old\nduring:old\ngone:old\nmade/mine:own\nmine:own\n")
	u.undone(0, words[len(words)-1])
	u.wantOutside("cat after between during gone", "own\nown\nown\nown\n")
}

func TestUndoFollowsNoLink(t *testing.T) {
	u := newUser(t)
	u.outside(`mkdir -p dir later made ~/other; echo old | /usr/bin/tee dir/f later/f file >/dev/null
		echo theirs | /usr/bin/tee ~/other/f ~/other/new >/dev/null; chmod 640 ~/other/f`)
	const other = "cd ~/other; " + listing
	before := u.outside(other)
	u.works(confined, `rm -r dir later/f file; ln -s ~/other dir; ln -s ~/other/f file; echo new >made/new
		ln -s ~/other/f .agentctl-undo`)
	// These two are links that the run's log knows nothing of.
	u.works(unconfined, "rm -r later made; ln -s ~/other later; ln -s ~/other made")

	if diff := u.OK("diff"); strings.Contains(diff, "theirs") {
		t.Errorf("wanted no content from outside the workspace; got:\n%s", diff)
	}
	u.wantIn(u.undone(5, "--", "dir/f", "later/f"), "later/f: something else has taken the place")
	u.undone(5, "--force")
	u.wantOutside(other, before)
	u.wantOutside("cat dir/f file", "old\nold\n")
}

func TestUndoTakesBackStepsAndPathsWhileTheRunGoesOn(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir dir; echo 0 >count; echo a >dir/a; echo b >dir/b")
	s := u.begin(confined, `exec 3>>log; probe call 'echo one'; echo 1 >count; echo 1 >&3; probe call ls
		probe call 'echo three'; echo 3 >count; echo 3 >&3; probe call 'echo four'; rm -r dir; exec 3>&-
		echo ready; read x; cat count log; echo 5 >count`)
	s.line()
	u.wantIn(u.OK("diff", "--steps"), "still running", "Step 1, Bash: echo one", "-1\n+3", "Step 4, Bash: echo four")
	if steps := u.OK("diff", "--steps", "--json"); strings.Contains(steps, `"step":2`) || !strings.Contains(steps, `"step":3`) {
		t.Errorf("wanted step 3, and not step 2, which touched nothing; got %s", steps)
	}
	u.wantIn(u.undone(5, "--step", "1"), "count: step 3 changed it again")
	u.undone(0, "--", "dir/a")
	u.wantOutside("ls dir", "a\n")
	u.undone(0, "--since", "3")
	s.resume()
	result := s.finish()
	if result.Stdout != "1\n1\n" {
		t.Errorf("wanted the run to see step 1's files; got %+v", result)
	}
	u.wantIn(string(u.Chain()), `"step":3,"changes":[{"path":"count","change":"modified"},{"path":"log"`)
	if wrong := u.Run("undo", "--step", "9"); wrong.Exit != 2 {
		t.Errorf("a step that the run lacks: wanted status 2; got %+v", wrong)
	}
	u.undone(0)
	u.wantOutside("cat count dir/*; ls", "0\na\nb\ncount\ndir\n")
}

func TestRunsAreUndoneApartAndInTurn(t *testing.T) {
	u := newUser(t)
	u.outside("echo 0 | /usr/bin/tee both one two >/dev/null; mkdir ~/shared; echo 0 >~/shared/f")
	const id = `echo "${HTTPS_PROXY#*//}" | sed 's/:.*//'; read x; `
	first := u.begin(confined, id+"echo 1 >one; echo 1 >both; probe call ls; agentctl run -- sh -c 'echo 1 >nested'; echo done; read x")
	second := u.begin([]string{"--write", u.inHome("shared")}, id+"echo 2 >two; echo 2 >both; rm ~/shared/f")
	one, two := first.line(), second.line()
	first.resume()
	first.line()
	second.resume()
	second.finish()
	first.finish()

	u.wantIn(u.OK("diff", two, "--json"), `"path":"`+u.inHome("shared/f")+`"`)
	u.wantIn(u.undone(5, one), "both: it has changed")
	u.wantOutside("grep . *", "both:2\none:0\ntwo:2\n")
	u.undone(0, two)
	u.undone(0, one)
	u.wantOutside("cat * ~/shared/f", "0\n0\n0\n0\n")
	u.wantIn(u.OK("ps", "--all"), one, two, "1 created, 2 modified", "undo of "+two)
}

func TestUndoKeepsHardLinksAndOpensLockedDirectories(t *testing.T) {
	u := newUser(t)
	u.outside(`echo 1 >a; ln a a2; ln a ~/a3; echo 2 >b; ln b b2; echo 3 >c; echo 4 >d; ln d ~/d2; echo 7 >e; ln e e2
		mkdir -p shut/in; echo 5 >shut/in/f; echo 6 >secret; chmod 200 secret`)
	before := u.outside(listing)
	u.works(confined, `echo more >>a; rm a b b2 d e; ln c c2; echo more >>c2; rm c2
		echo more >>shut/in/f; chmod 0 shut/in shut; echo more >>secret`)
	u.outside("echo later >>~/d2")
	u.undone(0)
	u.wantOutside(listing, before)
	u.wantOutside("test a -ef a2; test b -ef b2; test e -ef e2; chmod 600 secret; cat ~/a3 d secret", "1\n4\n6\n")
}

func TestUndoLeavesARepositorySound(t *testing.T) {
	const (
		work    = "echo run >>file; git commit -qam run; "
		rebased = work + "git checkout -q -b side HEAD~; git commit -q --allow-empty -m side; git rebase -q main; "
		commits = "echo own >own; git add own; git commit -qm own"
		state   = "git fsck --no-dangling 2>&1; git log --format=%s; git status --short"
	)
	for name, c := range map[string]struct {
		run, during, then string
		status            int
		want              string
	}{
		"a commit":            {work, ":", "", 0, "one\n"},
		"a rewritten index":   {work + "echo x >x; git add x; sleep 0.5;", "git update-index --index-version 4", "", 0, "one\n"},
		"the user commits":    {work, commits, "", 5, "own\nrun\none\n M file\n"},
		"between two commits": {work, commits, work, 5, "run\nown\nrun\none\n M file\n"},
		"a rebase":            {rebased, ":", "", 0, "one\n"},
		"a rebase, a commit":  {rebased, commits, "", 5, "own\nside\nrun\none\n M file\n"},
		"a commit, then gc":   {"", commits, "git gc -q --prune=now", 0, "own\none\n"},
		"gc, then a commit":   {"git gc -q --prune=now;", commits, "", 5, "own\none\n"},
		"the same object":     {"echo own | git hash-object -w --stdin >/dev/null;", commits, "", 0, "own\none\n"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withGit()
			s := u.begin(confined, c.run+"echo ready; read x; "+c.then)
			s.line()
			u.outside(c.during)
			s.resume()
			if result := s.finish(); result.Exit != 0 || strings.Contains(result.Stderr, "destroyed") {
				t.Fatalf("wanted the run to succeed, with no loss; got %+v", result)
			}
			u.undone(c.status)
			u.wantOutside(state, c.want)
		})
	}
}

func TestUndoRemovesOnlyARepositoryThatNobodyElseHasUsed(t *testing.T) {
	u := newUser(t).withGit()
	u.works(confined, "git clone -q . one; git clone -q . two")
	u.outside("git -C two tag mine")
	u.undone(5)
	u.wantOutside("ls; git -C two fsck; git -C two tag", "file\ntwo\nmine\n")
}

func TestOnlyLossesThatGitCannotRestoreAreTold(t *testing.T) {
	u := newUser(t).withGit()
	u.outside(`/usr/bin/seq 50 | /usr/bin/tee dirty notes >/dev/null; git add dirty; git commit -qm more; echo edit >>dirty
		mkdir -p build node_modules/x; echo x | /usr/bin/tee build/out node_modules/x/i main.o >/dev/null; cp /bin/sh program`)
	quiet := u.sh(confined, `rm -r build node_modules main.o program file; sed -i s/7/seven/ dirty notes; mv notes renamed
		echo own >own; probe call ls; rm own; git gc -q`)
	if quiet.Exit != 0 || strings.Contains(quiet.Stderr, "destroyed") {
		t.Errorf("wanted no loss; got %+v", quiet)
	}

	cmd := u.command(confined, "probe call ls; probe call 'sh clean.sh'; git checkout -q dirty; : >renamed; read x")
	hold, _ := cmd.StdinPipe()
	notices, err := cmd.StderrPipe()
	rig.Must(t, errors.Join(err, cmd.Start()))
	told := ""
	for lines := bufio.NewScanner(notices); !strings.Contains(told, "renamed") && lines.Scan(); {
		told += lines.Text()
	}
	hold.Close()
	_ = cmd.Wait()
	u.wantIn(told, "step 2 destroyed what git cannot restore: dirty", "renamed; to get it back: agentctl undo r", " --step 2")
}

func TestDiffFoldsBulkAndKeepsTextAsText(t *testing.T) {
	u := newUser(t)
	u.outside("echo a >mode")
	u.works(confined, `mkdir -p node_modules/x; for i in $(/usr/bin/seq 300); do echo bulk >node_modules/x/$i; done
		printf '\033[2Jclear\ttab\n' >"$(printf 'odd\033[1m\nname')"; printf 'a\0b' >binary; chmod 600 mode; ln -s mode link`)
	diff := u.OK("diff")
	u.wantIn(diff, "node_modules/  (300 files)", `odd\x1b[1m\nname`, "+\\x1b[2Jclear\ttab", "it is binary",
		"mode  (mode 644 to 600)", "link  (link to mode)")
	if strings.ContainsAny(diff, "\x1b\x00") || strings.Contains(diff, "bulk") || strings.Contains(u.OK("diff", "--stat"), "@@") {
		t.Errorf("wanted no control character, no bulk, and no patch with --stat; got:\n%q", diff)
	}
	u.wantIn(u.OK("diff", "--", "node_modules/x/7"), "+bulk")
	chain := string(u.Chain())
	u.wantIn(chain, `"changes_digest":"`, `"more_changes":104`)
}

func TestTheSummaryAndTheNoticeWithoutASandbox(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir out ~/other; echo theirs >~/other/summary.json")
	result := u.sh([]string{"--summary", "out/summary.json"}, `probe call 'sudo id' || :; echo a >a; mv out was
		ln -s ~/other out; ln -s ~/other/summary.json was/summary.json; exit 3`)
	u.wantIn(u.outside("cat was/summary.json"), `"exit":3`, `"calls_denied":1`, `"rule":"privilege-escalation"`,
		`{"path":"a","change":"created","held":false}`)
	u.wantOutside("cat ~/other/summary.json", "theirs\n")
	if result.Exit != 3 {
		t.Errorf("wanted the command's status; got %+v", result)
	}
	u.sh([]string{"--summary", "task.json", "--secret", "ABSENT"}, ":")
	u.wantIn(u.outside("cat task.json"), `"error":"`)
	u.wantIn(u.sh(unconfined, ":").Stderr, "there is no undo")
	u.wantIn(u.fails(confined, "agentctl undo --yes"), "hidden from runs")
}

func TestALargeCopyIsAQuestion(t *testing.T) {
	u := newUser(t)
	u.Config(`{"undo": {"ask_gib": 0.001}}`)
	u.outside("head -c 3M /dev/zero | tr '\\0' x | /usr/bin/tee big >deleted")
	u.wantIn(u.fails(confined, "rm deleted; echo more >>big"), "could not be saved for undo", "agentctl approve")
	u.wantOutside("wc -c <big; ls", "3145728\nbig\n")
	u.undone(0)

	s := u.begin(confined, "echo more 2>/dev/null >>big || echo refused; read x; echo more >>big")
	s.line()
	u.OK("approve", u.Pending().ID)
	s.resume()
	if result := s.finish(); result.Exit != 0 {
		t.Fatalf("wanted the approved change to work; got %+v", result)
	}
	u.undone(0)
	u.wantOutside("cat big deleted | wc -c", "6291456\n")
}

func TestTheStoreIsPrivateAndBounded(t *testing.T) {
	u := newUser(t)
	u.Config(`{"undo": {"gib": 0.001}}`)
	u.outside("for f in a b; do head -c 2M /dev/zero >$f; done; mkdir ~/second; head -c 2M /dev/zero >~/second/c")
	u.outside("cd ~/second; agentctl run -- rm c; cd ~/project; agentctl run -- rm a; agentctl run -- rm b; agentctl run -- sh -c :")
	if all := u.OK("ps", "--all"); strings.Contains(all, "rm a") || !strings.Contains(all, "rm b") || !strings.Contains(all, "rm c") {
		t.Errorf("wanted only each workspace's latest changes; got:\n%s", all)
	}
	u.wantOutside("/usr/bin/find $AGENTCTL_HOME/undo -perm /077", "")
	u.fails(confined, "ls $BASE/agentctl/undo/*/*/log")
	u.undone(0)
	u.wantOutside("ls", "b\n")
}

func TestUndoBringsBackNoPlantedFile(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir pkg; echo own >pkg/.envrc")
	u.works(confined, "probe call ls; echo 'touch ran' >pkg/.envrc; probe call ls; echo own >pkg/.envrc; touch other")
	u.wantIn(u.undone(5, "--step", "2"), "pkg/.envrc: a run wrote that version")
	u.wantOutside("cat pkg/.envrc", "own\n")
}
