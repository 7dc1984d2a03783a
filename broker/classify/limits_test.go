package classify_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"agentctl/broker/action"
	"agentctl/broker/classify"
)

func expectRefusal(t *testing.T, a action.Action, limit string) {
	t.Helper()
	if d := judge(a); d.Rule != "malformed" || !strings.Contains(d.Reason, limit) {
		t.Errorf("%.60q: %+v, want a refusal that names %q", a.Text, d, limit)
	}
}

func TestShellIsFollowedToItsDepthLimitAndRefusedPastIt(t *testing.T) {
	for _, layer := range [][2]string{{"eval ", ""}, {"env ", ""}, {"echo $(", ")"}} {
		nest := func(n int) action.Action {
			return shell(strings.Repeat(layer[0], n) + "git push" + strings.Repeat(layer[1], n))
		}
		expectRule(t, nest(classify.MaxDepth), "remote-change")
		expectRefusal(t, nest(classify.MaxDepth+1), "32")
	}
}

func TestDeepBracketsAreRefusedBeforeTheyOverflowTheStack(t *testing.T) {
	t.Parallel()
	for _, open := range []string{"$(", "( ", "{ ", "${a:-", "$((", `"$(`, "if ", "a() ", "time "} {
		expectRefusal(t, shell(strings.Repeat(open, classify.MaxInput/len(open))), "limit")
	}
	for _, c := range [][2]string{{"[[ ", "! "}, {"[[ ", "( "}, {"(( ", "!"}, {"(( ", "a="}} {
		expectRefusal(t, shell(c[0]+strings.Repeat(c[1], 1<<22)), "limit")
	}
	expectRefusal(t, call("Bash", strings.Repeat("[", 1001)+strings.Repeat("]", 1001)), "1,000")
	expectRule(t, shell(strings.Repeat("( ", 200)+"git push"+strings.Repeat(" )", 200)), "remote-change")
}

func TestACallIsReadToItsEndUpToTheSizeLimit(t *testing.T) {
	t.Parallel()
	const head, tail = "cat > a <<END\n", "END\ngit push"
	sized := func(n int) string { return head + strings.Repeat("x", n-len(head)-len(tail)-1) + "\n" + tail }
	expectRule(t, shell(sized(classify.MaxInput)), "remote-change")
	expectRefusal(t, shell(sized(classify.MaxInput+1)), "16 MiB")
	content := strings.Repeat("x", classify.MaxInput-100)
	expectRule(t, call("Write", `{"content": "`+content+`", "file_path": ".envrc"}`), "startup-file")
	expectRefusal(t, call("Write", `{"content": "`+content+content[:100]+`", "file_path": "a"}`), "16 MiB")
	expectRule(t, shell("cat > a <<END\n"+strings.Repeat("a line with $HOME in it\n", 20_000)+tail), "remote-change")
	expectRule(t, shell(strings.Repeat("echo a b >> log\n", 20_000)+"git push"), "remote-change")
}

func TestWhatExpandsWithoutBoundIsRefused(t *testing.T) {
	t.Parallel()
	expectRefusal(t, shell("echo "+strings.Repeat("{a,b}", 40)), "200,000")
	expectRefusal(t, shell("a=x;"+strings.Repeat("a=$a$a;", 60)), "256 MiB")
	expectRefusal(t, shell(strings.Repeat("for a in 1 2 3 4; do ", 20)+"ls"+strings.Repeat("; done", 20)), "200,000")
	expectRefusal(t, shell(strings.Repeat(":;", 1_000_000)), "200,000")
}

// Shapes of input that grow: the middle is repeated, with # replaced by a count.
var growing = [][4]string{
	{"Bash", "", "ls a#\n", ""}, {"Bash", "rm", " a#", ""}, {"Bash", "", "v#=1\n", "ls"}, {"Bash", "", "export v#=1; ls;", ""},
	{"Bash", "", "cd a#;", ""}, {"Bash", "", "mkdir a#; cd b#;", ""}, {"Bash", "", "f#() { ls; }; f#;", ""}, {"Bash", "ls", " && ls", ""},
	{"Bash", "", "a=# || b=#;", ""}, {"Bash", "echo ", "$a#.", ""}, {"Bash", "cat", " a# /etc/a# ~/.ssh/#", ""}, {"Bash", "rm", " /a#/*", ""},
	{"Bash", "", "echo # >> a;", "sh a"}, {"Bash", "", "ln -s a# b#;", ""}, {"Bash", "cp", " -v a#", " b"}, {"Bash", "curl", " -v localhost/#", ""},
	{"Bash", "sed '", ":a#;", "'"}, {"Bash", "awk '", `$1 > "#";`, "'"}, {"Bash", "find .", " -name a# -o", " -delete"},
	{"Bash", "python <<E\n", "f('/a#', '.b')\n", "E"}, {"Bash", "python <<E\n[", "'a#', ", "]\nE"}, {"Bash", "git", " -c a=#", " log"},
	{"Bash", "{ ", "wc;", "} <<< $(printf %s " + strings.Repeat("x", 1000) + ")"}, {"Bash", "cat ", "a#/", ""}, {"Bash", "unset", " a#", ""},
	{"Bash", "env", " a#=1", " ls"}, {"Bash", "gcloud", " a#", ""}, {"Bash", "echo", " a#", " | xargs -I{} rm {}"}, {"Bash", "tee", " -i a#", ""},
	{"exec", "", "// #\n", ""}, {"exec", "text(`", "${a#}", "`)"}, {"exec", "const c = 'ls';", "tools.exec_command({cmd: c});", ""},
	{"apply_patch", "*** Begin Patch\n", "*** Add File: a#\n+x\n", ""},
}

func grow(shape [4]string, n int) func() action.Decision {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(shape[2], "#", fmt.Sprint(i)))
	}
	input, _ := json.Marshal(shape[1] + text.String() + shape[3])
	if shape[0] == "Bash" {
		input = slices.Concat([]byte(`{"command": `), input, []byte("}"))
	}
	return func() action.Decision { return judge(classify.Call(env, shape[0], input)) }
}

// Copying is where the work of reading goes, and unlike time it can be counted.
func TestMemoryGrowsInStepWithTheInput(t *testing.T) {
	allocated := func(work func() action.Decision) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	for _, shape := range growing {
		if small, large := allocated(grow(shape, 1000)), allocated(grow(shape, 4000)); large > 8*small {
			t.Errorf("%q: %d bytes, and %d for four times the input", shape, small, large)
		}
	}
}

func BenchmarkGrowingInput(b *testing.B) {
	for _, shape := range growing {
		for _, n := range []int{10_000, 40_000, 640_000} {
			b.Run(fmt.Sprintf("%.24s/%d", shape[1]+shape[2], n), func(b *testing.B) {
				for work := grow(shape, n); b.Loop(); {
					work()
				}
			})
		}
	}
}

func checkReading(t *testing.T, a action.Action) {
	if len(a.Parts) == 0 {
		t.Fatal("no parts")
	}
	for _, p := range a.Parts {
		if p.Type == "" || p.Scope == "" || p.Tier < action.Visible || p.Tier > action.Hidden {
			t.Fatalf("an incomplete part: %+v", p)
		}
	}
	if judge(a).Verdict.Stricter(judgeAs(a, action.Strict, false).Verdict) {
		t.Fatal("Strict is looser than Recommended")
	}
}

func FuzzShell(f *testing.F) {
	for _, s := range slices.Concat(samples(f, "everyday.txt"), samples(f, "dangerous.txt")) {
		f.Add(s.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		checkReading(t, shell(line))
		if d := judge(shell("sudo id\n" + line)); d.Verdict != action.Deny {
			t.Fatalf("what follows sudo loosens it: %+v", d)
		}
	})
}

func FuzzCall(f *testing.F) {
	f.Add("Edit", `{"file_path": "~/a", "edits": [{"old_string": "a"}], "env": {"PAGER": "x"}}`)
	f.Add("mcp__a__copy", `{"source": "file:///a", "to": ["b"], "url": "https://a.example", "command": ["a", "b"]}`)
	f.Add("apply_patch", `"*** Begin Patch\n*** Update File: a\n*** Move to: b\n*** End Patch"`)
	f.Add("write_stdin", `{"chars": "os.system('ls')\r"}`)
	f.Fuzz(func(t *testing.T, tool, input string) { checkReading(t, call(tool, input)) })
}

func FuzzScript(f *testing.F) {
	f.Add("const a = ['x', 'y']; for (const c of a) await tools.exec_command({cmd: `cat ${c}` + /a[/]/.source})")
	f.Add(`[{a: "ls"}].map(async ({a}) => tools["exec_command"]({cmd: [a, "\u{41}"].join(" "), n: 1})) // c`)
	f.Add("const p = String.raw`*** Begin Patch`; /* x */ tools.apply_patch(p)")
	f.Fuzz(func(t *testing.T, script string) {
		input, _ := json.Marshal(script)
		checkReading(t, call("exec", string(input)))
	})
}

func TestDenseSyntaxIsRefusedBeforeItFillsMemory(t *testing.T) {
	expectRefusal(t, shell("echo "+strings.Repeat("$a", classify.MaxInput/4)), "parsed within the limit of 256 MiB")
}
