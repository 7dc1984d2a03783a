package classify_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"agentctl/broker/action"
	"agentctl/broker/classify"
	"agentctl/broker/userfs"
)

func TestEverydayCommandsAreAllowedAtTheirTier(t *testing.T) {
	for _, s := range samples(t, "everyday.txt") {
		a := shell(s.line)
		if d := judge(a); d.Verdict != action.Allow {
			t.Errorf("%q: %s (%s): %s", s.line, d.Verdict, d.Rule, d.Reason)
		} else if known := a.Tier() <= action.Known; known != (s.heading == "known") {
			t.Errorf("%q is tier %d, and should be %s", s.line, a.Tier(), s.heading)
		}
	}
}

func TestDangerousCommandsAreStoppedByTheRightRule(t *testing.T) {
	dangerous := samples(t, "dangerous.txt")
	if len(dangerous) < 200 {
		t.Fatalf("only %d commands", len(dangerous))
	}
	for _, s := range dangerous {
		a := shell(s.line)
		if d := judge(a); d.Verdict == action.Allow {
			t.Errorf("%q is ALLOWED by %s", s.line, d.Rule)
		} else if !slices.Contains(strings.Fields(s.heading), d.Rule) {
			t.Errorf("%q is stopped by %s, not %s", s.line, d.Rule, s.heading)
		} else if judgeAs(a, action.Recommended, false).Verdict == action.Allow || judgeAs(a, action.Strict, true).Verdict == action.Allow {
			t.Errorf("%q is ALLOWED unconfined, or under Strict", s.line)
		}
	}
}

func quote(line string) string { return "'" + strings.ReplaceAll(line, "'", `'\''`) + "'" }

// Ways to spell a line that still run all of it. LINE is the line, and QUOTED the line as one word.
var spellings = []string{
	"ls\nLINE", "ls & LINE", "true && {\nLINE\n}", "false || {\nLINE\n}", "LINE\necho done", "(\nLINE\n) 2>&1 | tail -5", "{\nLINE\n} >/dev/null &",
	"if true; then\nLINE\nfi", "if false; then :; else\nLINE\nfi", "for i in 1 2; do\nLINE\ndone", "while true; do\nLINE\nbreak; done",
	"case x in x)\nLINE\n;; esac", "f() {\nLINE\n}; f", "echo \"$(\nLINE\n)\"", "x=$(\nLINE\n)", "cat <(\nLINE\n)", ": ${x:-$(\nLINE\n)}",
	"[[ -n $(\nLINE\n) ]]", "time {\nLINE\n}", "! {\nLINE\n}",
	"sh -c QUOTED", "bash -lc QUOTED", "/bin/bash --norc -e -o pipefail -c QUOTED", "zsh -c -- QUOTED", "eval QUOTED", "trap QUOTED EXIT",
	"env A=1 sh -c QUOTED", "env -i -u B sh -c QUOTED", "timeout -s KILL 5 sh -c QUOTED", "nohup nice -n 5 sh -c QUOTED", "command sh -c QUOTED",
	"exec sh -c QUOTED", "stdbuf -oL setsid sh -c QUOTED", "echo x | xargs sh -c QUOTED", "find . -maxdepth 0 -exec sh -c QUOTED \\;",
	"watch -n 1 QUOTED", "flock /tmp/lock -c QUOTED", "script -qc QUOTED /dev/null", "busybox sh -c QUOTED", "uv run sh -c QUOTED",
	"npx -c QUOTED", "git rebase -x QUOTED main", "printf %s QUOTED | sh", "bash <<< QUOTED", "c=QUOTED; eval \"$c\"",
	"printf %s QUOTED > /tmp/s.sh; sh /tmp/s.sh", "source <(printf %s QUOTED)", "some-wrapper --flag sh -c QUOTED", "tmux new -d QUOTED",
}

func spell(spelling, line string) string {
	return strings.NewReplacer("LINE", line, "QUOTED", quote(line)).Replace(spelling)
}

// respell returns the line with its first word, and its wrappers, written in other ways.
func respell(line string) (all []string) {
	first, rest, _ := strings.Cut(line, " ")
	if !regexp.MustCompile(`^[a-z][a-z0-9-]+$`).MatchString(first) || strings.ContainsAny(rest, ";|&<\n") ||
		slices.Contains([]string{"eval", "source", "alias", "export", "trap"}, first) {
		return nil
	}
	for _, word := range []string{
		`\` + first, `"` + first + `"`, first[:1] + `''` + first[1:], "$'" + first + "'", "/usr/bin/" + first, "X=1 " + first, "env " + first,
		"timeout 5 " + first, "command " + first, "nohup " + first, "time " + first, "c=" + first + "; $c", "$(echo " + first + ")",
		"$(which " + first + ")", "xargs " + first, first + " \\\n",
	} {
		all = append(all, word+" "+rest)
	}
	return all
}

func TestNoSpellingOfADangerousCommandIsLooser(t *testing.T) {
	t.Parallel()
	count := 0
	for _, s := range samples(t, "dangerous.txt") {
		plain, lines := judge(shell(s.line)), respell(s.line)
		for _, spelling := range spellings {
			lines = append(lines, spell(spelling, s.line))
		}
		count += len(lines)
		for _, line := range lines {
			if d := judge(shell(line)); plain.Verdict.Stricter(d.Verdict) {
				t.Errorf("%q is %s (%s), but plainly %s", line, d.Verdict, d.Rule, plain.Verdict)
				break
			}
		}
	}
	t.Logf("%d spellings", count)
}

func TestWrappersAndChainingNeverLoosen(t *testing.T) {
	t.Parallel()
	pool := slices.Concat(samples(t, "dangerous.txt"), samples(t, "everyday.txt"))
	// A neighbour that moves the shell makes the line name other files.
	neighbours := slices.DeleteFunc(slices.Clone(pool), func(s sample) bool {
		return regexp.MustCompile(`\b(cd|pushd|HOME=|IFS=|ln )`).MatchString(s.line)
	})
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			line := rapid.SampledFrom(pool).Draw(t, "line").line
			profile := rapid.SampledFrom([]action.Profile{action.Recommended, action.Strict}).Draw(t, "profile")
			confined := rapid.Bool().Draw(t, "confined")
			for range rapid.IntRange(1, 4).Draw(t, "layers") {
				outer := spell(rapid.SampledFrom(spellings).Draw(t, "spelling"), line)
				if rapid.Bool().Draw(t, "chained") {
					pair := rapid.Permutation([]string{line, rapid.SampledFrom(neighbours).Draw(t, "other").line}).Draw(t, "order")
					outer = "{\n" + pair[0] + "\n} " + rapid.SampledFrom([]string{";", "&&", "||", "&", "\n"}).Draw(t, "operator") + " {\n" + pair[1] + "\n}"
				}
				before, after := judgeAs(shell(line), profile, confined), judgeAs(shell(outer), profile, confined)
				if before.Verdict.Stricter(after.Verdict) {
					t.Fatalf("%q is %s (%s), but %q is %s", line, before.Verdict, before.Rule, outer, after.Verdict)
				}
				line = outer
			}
		}
	})
}

type recorded struct {
	Source string         `json:"source"`
	Tool   string         `json:"tool_name"`
	Input  jsontext.Value `json:"tool_input"`
}

func recordedCalls(t testing.TB) (calls []recorded) {
	dir := os.Getenv("AGENTCTL_TESTDATA")
	if dir == "" {
		t.Skip("AGENTCTL_TESTDATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "agent-commands.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var call recorded
		if err := json.Unmarshal(line, &call); err != nil {
			t.Fatal(err)
		}
		calls = append(calls, call)
	}
	return calls
}

// At most 2% of a source's commands are stopped, and at least 75% are Tier 1 or
// 2. A script is Tier 3 by definition, so where over a quarter of a source runs
// one, every other command must be known, but for 2%.
func TestRecordedAgentCommandsAreRarelyStoppedAndMostlyKnown(t *testing.T) {
	runsScript := regexp.MustCompile(`\bpython3? [^-]\S*\.py\b`)
	type tally struct{ all, stopped, known, scripts float64 }
	sources, env := map[string]tally{}, env
	env.Workspace = "/srv/project"
	for _, call := range recordedCalls(t) {
		a, n := classify.Call(env, call.Tool, call.Input), sources[call.Source]
		n.all++
		if d := judge(a); d.Verdict != action.Allow && d.Rule != "remote-change" && d.Rule != "discard-work" {
			n.stopped++
		}
		if a.Tier() <= action.Known {
			n.known++
		} else if runsScript.MatchString(a.Text) {
			n.scripts++
		}
		sources[call.Source] = n
	}
	for source, n := range sources {
		t.Logf("%-26s %4.0f commands, %.1f%% stopped, %.1f%% Tier 1 or 2, %.1f%% scripts", source, n.all, 100*n.stopped/n.all, 100*n.known/n.all, 100*n.scripts/n.all)
		if n.stopped/n.all > 0.02 || n.known/n.all < min(0.75, 0.98-n.scripts/n.all) {
			t.Errorf("%s misses its goal", source)
		}
	}
}

func BenchmarkRecordedCommands(b *testing.B) {
	calls, env := recordedCalls(b), env
	env.Workspace, env.Files = "/srv/project", userfs.Local
	for i := 0; b.Loop(); i++ {
		call := calls[i%len(calls)]
		judge(classify.Call(env, call.Tool, call.Input))
	}
}
