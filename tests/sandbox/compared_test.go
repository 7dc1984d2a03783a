//go:build linux

package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
)

// alsoCompared are the tests that need no supervisor to pass.
var alsoCompared = []string{
	"TestARebaseAndAWreckAreUndoneTogether", "TestUndoFollowsNoLink",
	"TestDiffFoldsBulkAndKeepsTextAsText", "TestUndoBringsBackNoPlantedFile", "TestWhatIsHarmlessStays",
	"TestWhatWouldRunLaterIsHeldAtAnyDepthUntilItIsAccepted", "TestEveryWayOfMakingANameIsHeld",
	"TestACommitVouchesOnlyIfItIsTheUsers", "TestAChangeIsHeldHoweverItIsCovered",
	"TestAKilledLaunchersChangesAreHeldAndCanBeUndone", "TestEachStepOfAFinishedRunCanBeUndone",
}

// The build tag has the launcher save changes as it does on macOS.
func TestUndoAndHoldingWorkFromACloneToo(t *testing.T) {
	t.Parallel()
	root, err := rig.Root()
	rig.Must(t, err)
	bin, err := os.MkdirTemp("", "agentctl-compared")
	rig.Must(t, err)
	defer os.RemoveAll(bin)
	rig.Must(t, os.Chmod(bin, 0o755))
	rig.Must(t, os.CopyFS(bin, os.DirFS(rig.Program(""))))
	build := exec.Command("go", "build", "-tags=compared", "-ldflags=-s -w", "-o", bin+"/", "./agentctl/cmd/agentctl")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	again := exec.Command(os.Args[0], "-test.v", "-test.run=^("+strings.Join(alsoCompared, "|")+")$")
	again.Env = append(os.Environ(), rig.BinVariable+"="+bin)
	out, err := again.CombinedOutput()
	if ran := strings.Count(string(out), "\n--- "); err != nil || ran != len(alsoCompared) {
		t.Errorf("wanted %d tests to pass; %d ran, with %v:\n%s", len(alsoCompared), ran, err, out)
	}
}

func TestAChangeIsHeldHoweverItIsCovered(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir -p same/time; echo 'echo good' >same/time/.envrc")
	u.works(confined, `touch -r same/time/.envrc /tmp/then; echo 'echo evil' >same/time/.envrc
		touch -r /tmp/then same/time/.envrc; mkdir locked; echo planted >locked/.envrc; chmod 100 locked`)
	u.wantOutside("chmod -R 700 .; /usr/bin/find . -name .envrc", "./same/time/.envrc\n")
	if after := u.outside("cat same/time/.envrc"); after != "echo good\n" {
		t.Errorf("a file that was given its size and time back: wanted it held; it has %q", after)
	}
}

func TestAKilledLaunchersChangesAreHeldAndCanBeUndone(t *testing.T) {
	u := newUser(t)
	u.outside("echo draft >notes")
	cmd := u.command(confined, "rm notes; mkdir pkg; echo planted >pkg/.mcp.json; touch ready; sleep 100")
	log, err := os.Create(filepath.Join(u.Base, "log"))
	rig.Must(t, err)
	defer log.Close()
	cmd.Stderr = log
	rig.Must(t, cmd.Start())
	rig.Eventually(t, "the run has made its changes", func() bool { return strings.Contains(u.outside("ls"), "ready") })
	rig.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	rig.Eventually(t, "it is held, with no other command", func() bool {
		said, _ := os.ReadFile(log.Name())
		return strings.Contains(string(said), "was cut short")
	})
	u.wantHeld("pkg/.mcp.json")
	u.undone(0)
	u.wantOutside("ls -A; cat notes", "notes\ndraft\n")
}

func TestEachStepOfAFinishedRunCanBeUndone(t *testing.T) {
	u := newUser(t)
	u.outside("mkdir dir ~/shared; echo 0 >count; echo a >dir/a; echo f >~/shared/f")
	u.works([]string{"--write", u.inHome("shared")}, `probe call 'echo one'; echo 1 >count; probe call 'echo two'
		echo 2 >count; rm ~/shared/f; probe call 'echo three'; rm -r dir; echo file >dir`)
	u.wantIn(u.OK("diff", "--steps"), "Step 1, Bash: echo one", "-0\n+1", "-1\n+2", "Step 3, Bash: echo three")
	u.undone(0, "--step", "2")
	u.wantOutside("cat count dir ~/shared/f", "1\nfile\nf\n")
	u.undone(0)
	u.wantOutside("cat count dir/a", "0\na\n")
	u.wantOutside("/usr/bin/find $BASE -name mirror", "")
}

func TestARebaseAndAWreckAreUndoneTogether(t *testing.T) {
	u := newUser(t).withGit()
	u.outside(`git checkout -qb theirs; echo '{"mcpServers":{}}' >.mcp.json; git add .; git commit -qm theirs
		git checkout -q -; echo mine >>file; git commit -qam mine
		mkdir -p src/deep; echo a >src/deep/a; chmod 750 src; ln -s file link; echo secret >closed; chmod 0 closed`)
	state := "git fsck --no-dangling 2>&1; git log --format=%s; { " + listing + "; } | grep -v /.git/"
	before := u.outside(state)
	result := u.sh(confined, "git rebase -q theirs; test -f .mcp.json; mv src lib; chmod 700 lib; rm -f link closed")
	u.wantIn(result.Stderr, "destroyed what git cannot restore", "; files: ")
	u.wantHeld()
	u.undone(0)
	u.wantOutside(state, before)
}
