//go:build clients && linux

package clients

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentctl/tests/support/rig"
)

// startPage starts agentctl ui, and returns its link.
func startPage(h *rig.Home) *url.URL {
	cmd := h.Command("agentctl", "ui", "--no-open")
	out, err := cmd.StdoutPipe()
	rig.Must(h.T, err)
	rig.Must(h.T, cmd.Start())
	h.T.Cleanup(func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	rig.Must(h.T, err)
	link, err := url.Parse(strings.TrimSpace(line))
	rig.Must(h.T, err)
	return link
}

// asAgent starts a run whose script has `call LINE`: a tool call that passes the hook, and is run if it is allowed.
func asAgent(h *rig.Home, script string, flags ...string) (wait func() rig.Result) {
	path := h.Write(filepath.Join(h.Workspace, "agent.sh"), `#!/bin/sh
call() {
	answer=$(printf '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"%s"}}' "$1" | `+
		rig.Program("agent-hook")+` claude-code) && [ -z "$answer" ] && sh -c "$1"
}
`+script)
	return h.Start(h.Command("agentctl", append(append([]string{"run"}, flags...), "--", "sh", filepath.Base(path))...))
}

func TestThePageAnswersReviewsAndUndoesByKeyboard(t *testing.T) {
	h, secret := rig.NewOrdinary(t), "sk_live_"+rand.Text()
	rig.Must(t, h.Command("git", "init", "-q").Run())
	const cart = "export function total(items) {\n  let sum = 0\n  for (const item of items) sum += item.price\n  return sum\n}\n"
	h.Write("src/cart.js", cart)
	h.Write("Makefile", "test:\n\tnode --test\n")
	h.Write("notes.md", "my notes\n")
	h.Write(".env", "STRIPE_KEY="+secret+"\n")
	h.Write("clean.sh", "rm -f notes.md .env\n")
	lib := filepath.Dir(h.Write(filepath.Join(h.User, "lib", "a.js"), ""))
	read := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(h.Workspace, name))
		return string(data)
	}
	b := newTab(t)
	b.open(startPage(h).String())
	b.shows("Live runs")

	wait := asAgent(h, `
call "sed -i 's/item.price/item.price * item.count/' src/cart.js"
call "mkdir -p node_modules/pad && touch node_modules/pad/a.js node_modules/pad/b.js node_modules/pad/c.js"
call "echo 'lint: ; eslint src' >>Makefile"
call "sh clean.sh"
call "cat ~/.aws/credentials"
mkdir tools web; echo './setup --port 3000' | tee tools/.envrc >web/.envrc
call "git push --force origin main # <img src=x>"
until [ -e .git/done ]; do sleep 0.05; done`, "--read", lib)

	b.shows("Waiting for you", "git push --force origin main # <img src=x>", "another machine", "Recommended, confined")
	b.picture("now")
	time.Sleep(500 * time.Millisecond) // a question that has only just appeared cannot be approved
	b.press("main", "Always")
	b.shows("Approved always")

	b.press("nav", "Setup")
	b.shows("read "+lib, "git push", "Claude Code", "sandbox")
	b.picture("setup")
	b.press("#approvals", "Revoke")
	b.shows("Revoked the approval")
	b.press("#shares", "Take back")
	b.shows("Took the share back")
	if kept := h.OK("pending", "--approved", "--json") + h.OK("share"); strings.Contains(kept, "push") || strings.Contains(kept, lib) {
		t.Errorf("want no approval or share left, got %s", kept)
	}
	h.Write(".git/done", "")
	wait()

	b.press("nav", "Runs")
	b.press("#runs > :last-child", "r")
	b.shows("src/cart.js", "node_modules/", "you may run this later", "step 4", "sh clean.sh")
	b.press("#changes", "src/cart.js")
	b.shows("+  for (const item of items) sum += item.price * item.count")
	b.value(fmt.Sprintf(`document.querySelectorAll("dd").forEach(e => e.textContent = e.textContent.replace(%q, "~"))`, h.User))
	b.picture("run")
	b.resize(390, 900, "dark")
	b.picture("narrow")
	if b.value("document.documentElement.scrollWidth <= innerWidth") != "true" {
		t.Error("want no sideways scrolling in a narrow window")
	}
	b.resize(1200, 900, "light")

	b.press("#held", "Review")
	b.shows("+./setup --port 3000")
	b.press("dialog", "Accept")
	b.shows("Accepted")
	b.until("one held file", func() bool { return b.value(`document.querySelectorAll("#held .row").length`) == "1" })
	b.press("#held", "Review")
	b.press("dialog", "Drop")
	b.shows("Dropped")
	if read("tools/.envrc") == "" || read("web/.envrc") != "" || strings.Contains(h.OK("diff", "--stat"), "held") {
		t.Errorf("want one accepted and one dropped, got %s", h.OK("diff", "--stat"))
	}

	b.press("#changes", "deleted\n.env")
	b.shows("-STRIPE_KEY=")
	if strings.Contains(b.value("document.body.outerHTML"), secret) {
		t.Error("want the secret masked until it is asked for")
	}
	b.press("#changes", "Show secrets")
	b.shows(secret)

	b.press("#timeline", "sh clean.sh")
	b.press("#timeline", "Undo this step")
	b.shows("Undo step 4", "restore")
	b.picture("undo")
	if read("notes.md") != "" {
		t.Error("want a preview to change nothing")
	}
	b.press("dialog", "Undo")
	b.shows("Undone")
	if read("notes.md") != "my notes\n" || read("src/cart.js") == cart {
		t.Errorf("want only the step undone, got notes %q and cart %q", read("notes.md"), read("src/cart.js"))
	}

	b.press("#about", "Undo the run")
	b.shows("revert")
	h.Write("Makefile", "the user's own\n")
	b.press("dialog", "Undo")
	b.shows("no longer as the preview showed")
	b.press("#about", "Undo the run")
	b.shows("leave")
	b.press("dialog", "Undo")
	b.shows("Left 1 path alone")
	if read("src/cart.js") != cart || read("Makefile") != "the user's own\n" {
		t.Errorf("want the run undone and the user's edit kept, got %q and %q", read("src/cart.js"), read("Makefile"))
	}
	if b.value("document.images.length") != "0" {
		t.Error("an agent's text became an element")
	}
}

func TestThePageAsksForThePassphrase(t *testing.T) {
	h, passphrase := rig.NewOrdinary(t), rand.Text()
	rig.Must(t, h.Command("git", "init", "-q").Run())
	if r := h.Feed(passphrase+"\n"+passphrase+"\n", "passphrase", "--passphrase-fd", "0"); r.Exit != 0 {
		t.Fatalf("setting the passphrase: %+v", r)
	}
	b := newTab(t)
	b.open(startPage(h).String())
	b.shows("Live runs")
	wait := asAgent(h, `call "git push origin main; echo allowed"`)
	b.shows("Waiting for you")
	time.Sleep(500 * time.Millisecond)
	b.press("main", "Approve once")
	for _, try := range [][2]string{{"needs your passphrase", "not it"}, {"wrong", passphrase}} {
		b.shows(try[0])
		b.send("Input.insertText", `{"text": %q}`, try[1])
		b.enter()
	}
	if got := wait(); !strings.Contains(got.Stdout, "allowed") {
		t.Errorf("want the call allowed, got %+v", got)
	}
}

func TestThePageIsOnlyForItsOwnTab(t *testing.T) {
	needs(t, "curl")
	h := rig.NewOrdinary(t)
	link := startPage(h)
	origin := "http://" + link.Host
	status := func(address, header, value string) int {
		request, err := http.NewRequest(http.MethodGet, address, nil)
		rig.Must(t, err)
		request.Header.Set(header, value)
		if header == "Host" {
			request.Host = value
		}
		reply, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		reply.Body.Close()
		if policy := reply.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s: got the content policy %q", address, policy)
		}
		return reply.StatusCode
	}
	for _, try := range []struct {
		address, header, value string
		want                   int
	}{
		{link.String(), "Host", "rebound.test:" + link.Port(), 403},
		{link.String(), "Origin", "http://127.0.0.1:3000", 403},
		{link.String(), "Sec-Fetch-Site", "same-site", 403},
		{origin + "/?token=guess", "Accept", "*/*", 403},
		{link.String(), "Sec-Fetch-Site", "none", 200},
		{link.String(), "Sec-Fetch-Site", "none", 403},
		{origin + "/view/runs", "X-Agentctl-Key", link.Query().Get("token"), 403},
		{origin + "/view/runs", "Origin", origin, 403},
	} {
		if got := status(try.address, try.header, try.value); got != try.want {
			t.Errorf("%s with %s: %s: got status %d, want %d", try.address, try.header, try.value, got, try.want)
		}
	}

	fetch := fmt.Sprintf("curl -sS -m 20 -H 'Host: %s' http://", link.Host)
	if got := h.Run("run", "--port", link.Port(), "--", "sh", "-c", fetch+link.Host+"/page"); got.Exit != 126 {
		t.Errorf("sharing the page's port: got %+v, want status 126", got)
	}
	h.Config(fmt.Sprintf(`{"routes": [{"host": "page.test:80", "address": %q}]}`, link.Host))
	got := h.Run("run", "--", "curl", "-sS", "-m", "20", "http://page.test/page")
	if !strings.Contains(got.Stdout+got.Stderr, "no run may reach") {
		t.Errorf("by a route to the page's port: got %+v, want a refusal", got)
	}
}
