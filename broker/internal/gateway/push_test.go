package gateway

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"agentctl/broker/api"
)

const allowHost = `{"match": {"kind": ["request", "tunnel"], "host": "allowed.example"}, "decision": "allow"}`

// pushOf is the body of a push that asks for no report, so that a refusal is HTTP's.
func pushOf(ref string) string {
	line := strings.Repeat("0", 40) + " " + strings.Repeat("1", 40) + " " + ref
	return fmt.Sprintf("%04x%s0000PACK", len(line)+4, line)
}

func TestAPushIsKnownHoweverItIsSent(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.rules(allowHost + `, {"match": {"ref": "refs/heads/dev/*"}, "decision": "allow"}`)
	l.stopped(l.post("https://other.example/app.git/git-receive-pack", pushOf("refs/heads/dev/x")), "unlisted-host")
	l.stopped(l.post("https://other.example/refs/heads/dev/x", "x"), "unlisted-host")
	const repository = "https://allowed.example/app.git"
	for ref, allowed := range map[string]bool{"refs/heads/main": false, "refs/heads/dev/x": true} {
		body, packed := pushOf(ref), new(bytes.Buffer)
		zip := gzip.NewWriter(packed)
		must(zip.Write([]byte(body)))
		zip.Close()
		for _, send := range []func() reply{
			func() reply { return l.post(repository+"/git-receive-pack", body) },
			func() reply { return l.post(repository+"/Git-Receive%2dpack/", body) },
			func() reply { return l.post(repository+"/x?service=git-receive-pack", body) },
			func() reply {
				return l.post(repository, body, "Content-Type", "application/x-git-receive-pack-request")
			},
			func() reply { return l.send(http.MethodPost, repository+"/git-receive-pack", unsized(body)) },
			func() reply {
				return l.post(repository+"/git-receive-pack", packed.String(), "Content-Encoding", "gzip")
			},
			func() reply { return l.send(http.MethodPatch, repository+"/git/"+ref, strings.NewReader(body)) },
		} {
			if !allowed {
				l.stopped(send(), "rule push")
			} else if got := l.passed(send()).body; got != body && got != packed.String() {
				t.Errorf("the server got %q, want the push unchanged", got)
			}
		}
	}
	l.stopped(l.post(repository+"/git-receive-pack", "0000"+pushOf("refs/heads/main")), "names no ref")
	l.stopped(l.post(repository+"/git-receive-pack", "x", "Content-Encoding", "lzma"), "cannot be read")
}

func TestAllowingAHostAllowsNoPublishing(t *testing.T) {
	l := newLab(t, api.RunSpec{Registries: []string{"https://allowed.example/npm/"}})
	l.rules(allowHost)
	send := func(request string) reply {
		words := strings.SplitN(request, " ", 4)
		return l.send(words[0], "https://allowed.example"+words[1], unsized(words[3]), "Content-Type", words[2])
	}
	publishing := []string{
		"PUT /npm/left-pad text/plain x", `PUT /left-pad application/json {"name":"left-pad","dist-tags":{}}`,
		"PUT /api/v1/crates/new a/b x", "POST /api/v1/gems a/b x", "PUT /m/org/a/1/a-1.jar a/b x",
		"PUT /v2/team/app/manifests/latest a/b x", `POST /legacy/ multipart/form-data name=":action"`,
	}
	for _, request := range publishing {
		l.stopped(send(request), "rule remote-change")
	}
	for _, request := range []string{
		"POST /npm/-/npm/v1/security/audits a/b x", "PUT /notes/1 application/json {}", "POST /search multipart/form-data x",
	} {
		if got := l.passed(send(request)).body; !strings.HasSuffix(request, " "+got) {
			t.Errorf("%s: the server got %q, want the whole body", request, got)
		}
	}
	l.rules(`{"match": {"host": "allowed.example", "mark": "changes_remote"}, "decision": "allow"}`)
	l.passed(send(publishing[1]))
}

func TestGitsOwnDaemonTakesNoPushThroughARoute(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.configure(`"routes": [{"host": "git.example:9418", "address": "10.0.0.5:9418"}]`)
	l.listen(9418, greeter(""))
	for first, passes := range map[string]bool{"0020git-upload-pack /app": true, "0021git-receive-pack /app": false, "00": false} {
		conn, _ := l.connect("git.example:9418")
		if got := conn.finish(first); (got == first) != passes {
			t.Errorf("after %q the server echoed %q; want it reached: %v", first, got, passes)
		}
	}
}

func TestOneAnswerAllowsReadingAHostAndItsRedirects(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	for i := range 20 {
		l.stopped(l.get(fmt.Sprintf("https://packages.example/p%d?try=%[1]d", i)), "agentctl approve")
	}
	l.send(http.MethodHead, "https://packages.example/a", nil)
	pending := l.broker.Approvals.Pending()
	if len(pending) != 1 {
		t.Fatalf("got %d questions, want one", len(pending))
	}
	must(l.broker.Approvals.Approve(api.Answer{ID: pending[0].ID, Always: true}, func(api.Approval) error { return nil }))
	l.passed(l.send(http.MethodHead, "https://packages.example/a", nil))
	l.handle(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://store.example/blob", http.StatusFound)
	})
	l.get("https://packages.example/to/store.example/blob")
	l.stopped(l.get("https://store.example/blob"), "allow-host")
	l.get("https://packages.example/a")
	l.handle(nil)
	l.passed(l.get("https://store.example/blob"))
	l.stopped(l.get("https://store.example/other"), "allow-host")
	l.stopped(l.post("https://packages.example/a", "x"), "agentctl approve")
}

func TestADenialAlsoAnswersTheRetries(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.get("https://other.example/")
	if err := l.broker.Approvals.Deny(l.broker.Approvals.Pending()[0].ID, func(api.Approval) error { return nil }); err != nil {
		t.Fatal(err)
	}
	l.stopped(l.get("https://other.example/again"), "a person denied it")
	if pending := l.broker.Approvals.Pending(); len(pending) > 0 {
		t.Errorf("got %+v, want no new question", pending)
	}
}
