package gitwire

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "agentctl/tests/support/seeded"
)

var zero, one = strings.Repeat("0", 40), strings.Repeat("1", 40)

func packets(lines ...string) string {
	var b strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&b, "%04x%s", len(line)+4, line)
	}
	return b.String() + "0000"
}

func refs(p *Push) (names []string) {
	for _, c := range p.Changes {
		names = append(names, c.Verb()+" "+c.Ref)
	}
	return names
}

func TestEveryChangeIsReadAndNothingAfterThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.StringMatching(`refs/[a-z]{1,5}/[a-zé0-9][a-z.-]{0,9}`), 1, 30).Draw(t, "refs")
		var lines, want []string
		for _, name := range names {
			lines, want = append(lines, zero+" "+one+" "+name+"\n"), append(want, "create "+name)
		}
		if rapid.Bool().Draw(t, "signed") {
			text := "certificate version 0.1\npusher someone\n\n" + strings.Join(lines, "") + "-----BEGIN PGP SIGNATURE-----\n"
			lines = []string{"push-cert\x00 report-status"}
			for piece := range slices.Chunk([]byte(text), rapid.IntRange(1, 200).Draw(t, "packet size")) {
				lines = append(lines, string(piece))
			}
			lines = append(lines, "push-cert-end\n")
		}
		start := packets(append([]string{"shallow " + one}, lines...)...)
		body := strings.NewReader(start + "PACK")
		push, err := ReadPush(body)
		if err != nil {
			t.Fatal(err)
		}
		rest, _ := io.ReadAll(body)
		if !slices.Equal(refs(push), want) || string(push.Start) != start || string(rest) != "PACK" {
			t.Fatalf("got %q, leaving %q; want %q, leaving the pack", refs(push), rest, want)
		}
	})
}

func TestWhatAServerMightReadOtherwiseIsRefused(t *testing.T) {
	change := zero + " " + one + " "
	for _, body := range []string{
		"", "00", "0001", packets(change + "refs/heads/a")[:50], strings.TrimSuffix(packets(change+"refs/heads/a"), "0000"),
		packets(change + "HEAD"), packets(change + "refs/heads/dev/../main"), packets(change + "refs/heads//main"),
		packets(change + "refs/heads/*"), packets(change + "refs/heads/dev/x\n" + change + "refs/heads/main"),
		packets(change + "refs/heads/dev/x refs/heads/main"), packets("0 1 refs/heads/a"),
		packets("push-cert\x00", "\n\n"+change+"refs/heads/\x00dev/", "main\n", "push-cert-end\n"),
		packets(slices.Repeat([]string{change + "refs/heads/a"}, MaxRefs+1)...),
	} {
		if push, err := ReadPush(strings.NewReader(body)); err == nil {
			t.Errorf("%.200q was read as %q, want an error", body, refs(push))
		}
	}
}

func FuzzReadPush(f *testing.F) {
	f.Add([]byte(packets(one + " " + zero + " refs/heads/a\x00 report-status side-band-64k")))
	f.Add([]byte(packets("push-cert\x00report-status", "\n\n"+one+" "+one+" refs/tags/v\n", "push-cert-end\n")))
	f.Fuzz(func(t *testing.T, body []byte) {
		push, err := ReadPush(bytes.NewReader(body))
		if err != nil {
			return
		}
		push.Refusal("no")
		again, err := ReadPush(bytes.NewReader(push.Start))
		if err != nil || !bytes.HasPrefix(body, push.Start) || !slices.Equal(again.Changes, push.Changes) {
			t.Fatalf("what would be sent on reads as %+v, %v; want %+v", again, err, push)
		}
	})
}

func TestARemoteIsReadAsGitReadsIt(t *testing.T) {
	for address, want := range map[string]string{
		"git@Code.example:team/app.git":            "git@Code.example  team/app.git code.example/team/app",
		"ssh://git@code.example:2222/~me/a%20b":    "git@code.example 2222 ~me/a b code.example:2222/~me/a b",
		"me@[::1]:/srv/app":                        "me@::1  /srv/app ::1/srv/app",
		"https://user:pw@code.example/team/app/":   "code.example  /team/app/ code.example/team/app",
		"../lib":                                   "",
		"./a:b":                                    "",
		"file:///srv/app":                          "",
		"ext::ssh host":                            "",
		"-oProxyCommand=x@code.example:app":        "",
		"ssh://-oProxyCommand=x@code.example/team": "",
		"code.example:--upload-pack=x":             "",
	} {
		got := ""
		if r, ok := ParseRemote(address); ok {
			got = strings.Join([]string{r.Login(), r.Port, r.Path, r.Repository()}, " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}
