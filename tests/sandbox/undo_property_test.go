//go:build linux

package sandbox

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentctl/platform/dirs"
	"agentctl/tests/support/rig"
)

// operate makes the file call on each line of its input, and answers with the error's number.
func operate() error {
	open := map[string]int{}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var verb, a, b string
		_, _ = fmt.Sscan(in.Text(), &verb, &a, &b)
		errno, _ := errors.AsType[syscall.Errno](fileCall(open, verb, a, b))
		fmt.Println(int(errno))
	}
	return nil
}

func fileCall(open map[string]int, verb, a, b string) error {
	number, _ := strconv.ParseInt(b, 0, 64)
	write := func(flags int) error {
		fd, err := unix.Open(a, flags, 0o644)
		if err == nil {
			_, err = unix.Write(fd, []byte(b))
			unix.Close(fd)
		}
		return err
	}
	switch verb {
	case "write":
		return write(unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC)
	case "append":
		return write(unix.O_WRONLY | unix.O_CREAT | unix.O_APPEND)
	case "patch":
		return write(unix.O_RDWR)
	case "new":
		return write(unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL)
	case "truncate":
		return unix.Truncate(a, number)
	case "chmod":
		return unix.Chmod(a, uint32(number))
	case "times":
		return os.Chtimes(a, time.Unix(number, 0), time.Unix(number, 0))
	case "unlink":
		return unix.Unlink(a)
	case "rmdir":
		return unix.Rmdir(a)
	case "wipe":
		return os.RemoveAll(a)
	case "mkdir":
		return unix.Mkdir(a, 0o755)
	case "symlink":
		return unix.Symlink(b, a)
	case "link":
		return unix.Link(a, b)
	case "rename":
		return unix.Rename(a, b)
	case "exchange":
		return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
	case "hold":
		fd, err := unix.Open(a, unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND, 0o644)
		if err == nil {
			open[b] = fd
		}
		return err
	case "feed":
		_, err := unix.Write(open[a], []byte(b))
		return err
	case "release":
		return unix.Close(open[a])
	case "step":
		if dirs.RunSocket() != "" {
			return reportCall("echo " + a)
		}
		return nil
	}
	return unix.ENOSYS
}

// A hand is a probe that operates in a directory.
type hand struct {
	t   testing.TB
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (u user) hand(dir string, words ...string) *hand {
	h := &hand{t: u.T, cmd: u.Command(words[0], words[1:]...)}
	h.cmd.Dir = dir
	out, err := h.cmd.StdoutPipe()
	rig.Must(u.T, err)
	h.in, err = h.cmd.StdinPipe()
	rig.Must(u.T, errors.Join(err, h.cmd.Start()))
	h.out = bufio.NewReader(out)
	return h
}

func (h *hand) do(line string) string {
	fmt.Fprintln(h.in, line)
	answer, err := h.out.ReadString('\n')
	rig.Must(h.t, err)
	return strings.TrimSpace(answer)
}

func (h *hand) finish() {
	h.in.Close()
	rig.Must(h.t, h.cmd.Wait())
}

// A picture has each path's mode and content.
type picture map[string]string

func photograph(t testing.TB, dir string) picture {
	p := picture{}
	rig.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = fmt.Sprintf("%d %x %.30q", len(data), crc32.ChecksumIEEE(data), data)
		}
		p[path[len(dir)+1:]] = info.Mode().String() + " " + content
		return nil
	}))
	return p
}

func (p picture) differences(other picture) (paths []string) {
	both := maps.Clone(p)
	maps.Copy(both, other)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if p[path] != other[path] {
			paths = append(paths, path)
		}
	}
	return paths
}

// A game makes the same random calls in a run and, on a twin of its workspace, outside.
type game struct {
	user
	random          *rand.Rand
	workspace, twin string
	// The run's hand and its twin, and the user's.
	run, outsideRun, own, outsideOwn *hand
	moves                            []string
	now                              picture
	holding                          bool
}

func newGame(u user, seed int) *game {
	g := &game{user: u, random: rand.New(rand.NewPCG(uint64(seed), 1))}
	g.workspace, g.twin = u.inHome(fmt.Sprint("inside", seed)), u.inHome(fmt.Sprint("outside", seed))
	u.outside(fmt.Sprintf(`mkdir %s; cd %[1]s; mkdir -p a/a b/b; for f in c a/b a/c a/a/a b/a b/b/c; do echo $f >$f; done
		ln a/b b/c; ln -s a a/a/b; /usr/bin/truncate -s 2M a/a/a; cp -a . %s`, g.workspace, g.twin))
	probe := []string{probeDir + "/probe", "operate"}
	g.run = u.hand(g.workspace, append([]string{"agentctl", "run", "--"}, probe...)...)
	g.outsideRun, g.own, g.outsideOwn = u.hand(g.twin, probe...), u.hand(g.workspace, probe...), u.hand(g.twin, probe...)
	g.now = photograph(u.T, g.workspace)
	return g
}

func (g *game) path() string {
	if paths := slices.Sorted(maps.Keys(g.now)); len(paths) > 0 && g.random.IntN(2) == 0 {
		return paths[g.random.IntN(len(paths))]
	}
	var names []string
	for range 1 + g.random.IntN(3) {
		names = append(names, g.oneOf("a b c"))
	}
	return strings.Join(names, "/")
}

func (g *game) oneOf(words string) string {
	all := strings.Fields(words)
	return all[g.random.IntN(len(all))]
}

func (g *game) call(verbs string) string {
	verb, path, text := g.oneOf(verbs), g.path(), fmt.Sprintf("text%03d", len(g.moves))
	switch verb {
	case "link", "rename", "exchange":
		text = g.path()
	case "symlink":
		text = g.oneOf("a b c a/b")
	case "chmod":
		text = g.oneOf("0755 0700 0555 0750")
	case "truncate", "times":
		text = g.oneOf("0 3 2000000")
	case "hold":
		if g.holding {
			return g.oneOf("feed feed release") + " x " + text
		}
		text = "x"
	}
	return verb + " " + path + " " + text
}

// play makes a call on both sides, and returns the paths that it changed.
func (g *game) play(inside, outside *hand, line string) []string {
	g.T.Helper()
	got, want := inside.do(line), outside.do(line)
	before := g.now
	g.now = photograph(g.T, g.workspace)
	if inside == g.own {
		line = "the user: " + line
	}
	g.moves = append(g.moves, line+" = "+got)
	if got != want {
		g.fail("wanted error %s, as outside; got %s", want, got)
	}
	g.wantPicture("inside and outside", photograph(g.T, g.twin))
	if verb, _, _ := strings.Cut(line, " "); got == "0" && (verb == "hold" || verb == "release") {
		g.holding = verb == "hold"
	}
	return before.differences(g.now)
}

func (g *game) fail(format string, args ...any) {
	g.T.Helper()
	if logs, _ := filepath.Glob(g.Dirs.UserState + "/undo/*/*/log"); testing.Verbose() {
		for _, path := range logs {
			log, _ := os.ReadFile(path)
			g.T.Log(strings.ReplaceAll(string(log), g.workspace, ""))
		}
	}
	var made []string
	for _, move := range g.moves[:len(g.moves)-1] {
		if strings.HasSuffix(move, " = 0") || strings.Contains(move, "wipe") {
			made = append(made, move)
		}
	}
	g.T.Fatalf("%s\nin %s, after:\n%s\n%s", fmt.Sprintf(format, args...), g.workspace,
		strings.Join(made, "\n"), g.moves[len(g.moves)-1])
}

func (g *game) wantPicture(when string, want picture) {
	g.T.Helper()
	got := photograph(g.T, g.workspace)
	for _, path := range want.differences(got) {
		g.fail("%s, %s: wanted %q; got %q", when, path, want[path], got[path])
	}
}

func (g *game) finish() {
	for _, h := range []*hand{g.run, g.outsideRun, g.own, g.outsideOwn} {
		h.finish()
	}
}

func (g *game) undo(args ...string) rig.Result {
	cmd := g.Command("agentctl", append([]string{"undo", "--yes"}, args...)...)
	cmd.Dir = g.workspace
	result := g.Start(cmd)()
	g.moves = append(g.moves, fmt.Sprintf("undo %q: %+v = 0", args, result))
	return result
}

// seeds are those that each property tries. UNDO_SEEDS names others.
func seeds() (all []int) {
	for word := range strings.FieldsSeq(cmp.Or(os.Getenv("UNDO_SEEDS"), "0 1 2 3 8 13 24 27 43 53 56 60 73")) {
		seed, _ := strconv.Atoi(word)
		all = append(all, seed)
	}
	return all
}

const runVerbs = `write write append patch new truncate chmod unlink unlink rmdir wipe mkdir mkdir symlink link
	rename rename rename exchange hold hold`

func TestUndoGoesBackToAnyStepOfRandomCalls(t *testing.T) {
	u := newUser(t)
	for _, seed := range seeds() {
		g := newGame(u, seed)
		var starts []picture
		for step := range 5 {
			g.play(g.run, g.outsideRun, fmt.Sprint("step ", step))
			starts = append(starts, g.now)
			for range 14 {
				g.play(g.run, g.outsideRun, g.call(runVerbs))
			}
		}
		g.finish()
		step := g.random.IntN(len(starts))
		first := g.undo("--since", fmt.Sprint(step+1))
		g.wantPicture(fmt.Sprint("undone since step ", step+1), starts[step])
		if words := strings.Fields(first.Stdout); first.Exit == 0 && seed%2 == 0 && strings.Contains(first.Stdout, "Undone") {
			g.undo(words[len(words)-1])
			g.wantPicture("with the undo undone", g.now)
			step = len(starts)
		}
		for step--; step >= 0 && seed%4 != 0; step-- {
			g.undo("--step", fmt.Sprint(step+1))
			g.wantPicture(fmt.Sprint("with one more undone, step ", step+1), starts[step])
		}
		if last := g.undo(); last.Exit != 0 || first.Exit != 0 {
			g.fail("wanted each undo to succeed")
		}
		g.wantPicture("all undone", starts[0])
	}
}

func TestUndoKeepsTheUsersEditsAmongRandomCalls(t *testing.T) {
	u := newUser(t)
	for _, seed := range seeds() {
		g := newGame(u, seed)
		start, usersLast := g.now, map[string]bool{}
		// shared are the paths that the user touched, or whose fate hangs on one that they did.
		shared, carriedFrom := map[string]bool{}, map[string][]string{}
		for range 60 {
			if g.holding || g.random.IntN(6) > 0 {
				line := g.call(runVerbs + " step")
				changed := g.play(g.run, g.outsideRun, line)
				var origins []string
				for _, path := range changed {
					origins = slices.Concat(origins, carriedFrom[path], []string{path})
				}
				for _, path := range changed {
					usersLast[path] = false
					if strings.HasPrefix(line, "rename") || strings.HasPrefix(line, "exchange") {
						carriedFrom[path] = slices.Compact(slices.Sorted(slices.Values(origins)))
					}
				}
				continue
			}
			for _, path := range g.play(g.own, g.outsideOwn, g.call("write append patch new chmod unlink")) {
				usersLast[path], shared[path] = true, true
				for _, origin := range carriedFrom[path] {
					shared[origin] = true
				}
			}
		}
		g.finish()
		g.undo()
		got := photograph(t, g.workspace)
		for _, path := range start.differences(got) {
			related := func(other string) bool {
				return strings.HasPrefix(other+"/", path+"/") || strings.HasPrefix(path, other+"/")
			}
			if !slices.ContainsFunc(slices.Collect(maps.Keys(shared)), related) {
				g.fail("only the run touched %s: wanted %q; got %q", path, start[path], got[path])
			}
		}
		for _, path := range g.now.differences(got) {
			if usersLast[path] && g.now[path] != "" {
				g.fail("the user touched %s last: wanted %q; got %q", path, g.now[path], got[path])
			}
		}
	}
}
