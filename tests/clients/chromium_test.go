//go:build clients && linux

package clients

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentctl/tests/support/rig"
)

// A tab is a page in headless Chromium, driven over the DevTools protocol's pipe.
type tab struct {
	*testing.T
	out     *os.File
	in      *bufio.Reader
	session string
	calls   int
}

func newTab(t *testing.T) *tab {
	needs(t, "chromium")
	h := rig.New(t)
	theirIn, out, err := os.Pipe()
	rig.Must(t, err)
	in, theirOut, err := os.Pipe()
	rig.Must(t, err)
	cmd := h.Command("chromium", append(chromiumFlags(h), "--remote-debugging-pipe")...)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	rig.Must(t, cmd.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() { out.Close(); _ = cmd.Wait(); in.Close() })

	b := &tab{T: t, out: out, in: bufio.NewReader(in)}
	target := b.send("Target.createTarget", `{"url": "about:blank"}`).TargetID
	b.session = b.send("Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target).SessionID
	b.resize(1200, 900, "light")
	return b
}

// A devtoolsResult has the members that these tests read of any method's result.
type devtoolsResult struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *tab) send(method, format string, args ...any) devtoolsResult {
	b.Helper()
	b.calls++
	_, err := fmt.Fprintf(b.out, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00",
		b.calls, b.session, method, fmt.Sprintf(format, args...))
	rig.Must(b, err)
	for {
		line, err := b.in.ReadBytes(0)
		rig.Must(b, err)
		var reply struct {
			ID     int
			Result devtoolsResult
		}
		if json.Unmarshal(line[:len(line)-1], &reply) == nil && reply.ID == b.calls {
			return reply.Result
		}
	}
}

func (b *tab) open(address string) { b.send("Page.navigate", `{"url": %q}`, address) }

func (b *tab) resize(width, height int, scheme string) {
	b.send("Emulation.setDeviceMetricsOverride", `{"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}`, width, height)
	b.send("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme)
}

// value returns a JavaScript expression's value as text, or "" if it fails.
func (b *tab) value(expression string) string {
	quoted, _ := json.Marshal("(async () => String(await (" + expression + ")))()")
	return b.send("Runtime.evaluate", `{"expression": %s, "awaitPromise": true}`, quoted).Result.Value
}

func (b *tab) text() string { return b.value("document.body.innerText") }

func (b *tab) until(what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("want %s, got this page:\n%s", what, b.text())
		}
	}
}

// shows waits until the page shows each text.
func (b *tab) shows(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(text, func() bool { return strings.Contains(b.text(), text) })
	}
}

// press focuses the first control below within whose text has words, and presses Enter.
func (b *tab) press(within, words string) {
	b.Helper()
	b.until("a control that says "+words, func() bool {
		return b.value(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e =>
			e.innerText.includes(%q) && (e.focus(), e === document.activeElement))`, within+" :is(a, button, summary)", words)) == "true"
	})
	b.enter()
}

func (b *tab) enter() {
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.send("Input.dispatchKeyEvent", `{"type": %q, "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}`, kind)
	}
}

// picture saves the page in the directory that the clients' cache has for pictures, if there is one.
func (b *tab) picture(name string) {
	dir := filepath.Join(os.Getenv("HOME"), "harnesses", "pictures")
	if _, err := os.Stat(dir); err == nil {
		rig.Must(b, os.WriteFile(filepath.Join(dir, name+".png"), b.send("Page.captureScreenshot", "{}").Data, 0o644))
	}
}
