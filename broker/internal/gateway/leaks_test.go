package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"agentctl/broker/api"
	"agentctl/broker/scan/scantest"
)

const allowedURL = "https://allowed.example/"

func TestASecretIsStoppedWhereverARequestCarriesIt(t *testing.T) {
	given, secret := newSecret(), newSecret()
	l := newLab(t, api.RunSpec{Given: []string{given}})
	for _, send := range []func(string) reply{
		func(s string) reply { return l.get(allowedURL + s) },
		func(s string) reply { return l.get(allowedURL + "?q=" + strings.Replace(s, "_", "%5F", 1)) },
		func(s string) reply { return l.get(allowedURL, "X-Note", s) },
		func(s string) reply { return l.get(allowedURL, "Authorization", basic("git", s)) },
		func(s string) reply { return l.post(allowedURL, "note "+s, "Content-Type", "image/png") },
		func(s string) reply { return l.post(allowedURL, compress("gzip", s), "Content-Encoding", "gzip") },
		func(s string) reply {
			return l.send(http.MethodPost, allowedURL, unsized(compress("zstd", s)), "Content-Encoding", "zstd")
		},
	} {
		l.stopped(send(secret), "--env")
		l.passed(send(given))
	}
	if strings.Contains(l.chain(), secret) {
		t.Error("the chain holds the secret")
	}
}

func TestAStreamedBodyIsCutBeforeItsSecret(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	secret, filler := newSecret(), strings.Repeat("plain words\n", 2*maxScannedFirst/12)
	arrived := make(chan string, 1)
	l.handle(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		arrived <- fmt.Sprint(string(body[max(0, len(body)-100):]), r.Trailer, err == nil)
	})
	for _, h2 := range []bool{false, true} {
		l.client = l.newClient(l.run, h2)
		inTrailer := must(http.NewRequest(http.MethodPost, allowedURL, unsized(filler)))
		inTrailer.Trailer = http.Header{"X-Note": {secret}}
		for _, req := range []*http.Request{must(http.NewRequest(http.MethodPut, allowedURL, strings.NewReader(filler+secret))), inTrailer} {
			l.stopped(l.do(req), "secret")
			if got := <-arrived; strings.Contains(got, secret[:8]) || !strings.HasSuffix(got, "false") {
				t.Errorf("the server got %q", got)
			}
		}
	}
}

func TestWhatAServerIssuedMayGoBackToItAlone(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	cookie, token, signed := scantest.Secret("JWT"), newSecret(), newSecret()
	l.handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "session="+cookie+"; Secure")
		w.Header().Set("Location", "https://cdn.allowed.example/file?token="+signed)
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, compress("gzip", `{"access_token":"`+token+`"}`))
	})
	l.get(allowedURL)
	l.handle(nil)
	l.passed(l.get(allowedURL, "Cookie", "session="+cookie, "Authorization", "Bearer "+token))
	l.passed(l.get("https://cdn.allowed.example/file?token=" + signed))
	l.stopped(l.get("https://docs.example/", "Authorization", "Bearer "+token), "secret")
}

func TestARunMayReadItsRemotesAndRegistries(t *testing.T) {
	l := newLab(t, api.RunSpec{Remotes: []string{"git@Code.example:team/app.git"}, Registries: []string{"https://packages.example/npm/"}})
	l.passed(l.get("https://packages.example/npm/left-pad"))
	l.passed(l.post("https://code.example/team/app.git/git-upload-pack", "0000", "Content-Type", "application/x-git-upload-pack-request"))
	l.stopped(l.post("https://code.example/team/app.git/git-receive-pack", pushOf("refs/heads/main")), "agentctl approve")
	l.stopped(l.send(http.MethodPut, "https://packages.example/npm/left-pad", nil), "agentctl approve")

	l.handle(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://store.example/"+r.URL.Path[1:], http.StatusFound)
	})
	l.get("https://packages.example/pkg.zip")
	l.get("https://packages.example/chosen?to=" + url.QueryEscape("https://store.example/chosen"))
	l.handle(nil)
	l.passed(l.get("https://store.example/pkg.zip"))
	l.stopped(l.get("https://store.example/pkg.zip?more"), "allow-host")
	l.stopped(l.get("https://store.example/chosen"), "allow-host")
}

func TestOnlyRequestsThatReadAreFetches(t *testing.T) {
	for request, want := range map[string]bool{
		`GET /a`: true, `HEAD /a`: true, `GET /a body`: false, `DELETE /a`: false,
		`POST /graphql {"query":"{viewer{login}}","variables":{}}`:          true,
		`POST /graphql {"query":"\u006dutation{x}"}`:                        false,
		`POST /graphql {"query":"{a}","query":"mutation{x}"}`:               false,
		`POST /graphql {"query":"{a}","id":"stored"}`:                       false,
		`POST /graphql?query=mutation {"query":"{a}"}`:                      false,
		`POST /issues/graphql {"query":"{a}"}`:                              false,
		`POST /r.git/info/lfs/objects/batch {"operation":"download"}`:       true,
		`POST /r.git/info/lfs/objects/batch {"operation":"upload"}`:         false,
		`POST /issues;/info/lfs/objects/batch {"operation":"download"}`:     false,
		`POST /r.git/git-upload-pack {"title":"not in git's own encoding"}`: false,
	} {
		fields := append(strings.SplitN(request, " ", 3), "")
		req := must(http.NewRequest(fields[0], fields[1], strings.NewReader(fields[2])))
		req.Header.Set("Content-Type", "application/json")
		if got := fetches(req, []byte(fields[2])); got != want {
			t.Errorf("%s: %v", request, got)
		}
		if req.Header.Set("X-HTTP-Method-Override", "DELETE"); fetches(req, []byte(fields[2])) {
			t.Errorf("%s fetches despite an override", request)
		}
	}
}

func TestEachHopPicksItsOwnProtocolAndTrailersArrive(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.handle(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Trailer", "X-Announced")
		_, _ = io.WriteString(w, "{}")
		w.Header().Set("X-Announced", r.Trailer.Get("X-Sum"))
		w.Header().Set(http.TrailerPrefix+"X-Proto", r.Proto)
	})
	for h2, near := range map[bool]string{false: "HTTP/1.1", true: "HTTP/2.0"} {
		l.client = l.newClient(l.run, h2)
		for address, far := range map[string]string{allowedURL: "HTTP/2.0", "https://allowed.example:8443/": "HTTP/1.1", messagesURL: "HTTP/2.0"} {
			req := must(http.NewRequest(http.MethodPost, address, unsized("{}")))
			req.Trailer = http.Header{"X-Sum": {"42"}}
			if r := l.do(req); r.Proto != near || r.body != "{}" || fmt.Sprint(r.Trailer) != "map[X-Announced:[42] X-Proto:["+far+"]]" {
				t.Errorf("%s over %s: %q %v", address, r.Proto, r.body, r.Trailer)
			}
		}
	}
}

func TestAServerMayAnswerWhileTheRequestIsStillComing(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.handle(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); w.(http.Flusher).Flush() {
			fmt.Fprintln(w, "got", lines.Text())
		}
	})
	for _, h2 := range []bool{false, true} {
		body, feed := io.Pipe()
		go io.WriteString(feed, "one\n") //nolint:errcheck // it ends with what it serves
		replies := bufio.NewReader(must(l.newClient(l.run, h2).Post("https://allowed.example:8443/", "", body)).Body)
		first := must(replies.ReadString('\n'))
		_, _ = io.WriteString(feed, "two\n")
		feed.Close()
		if all := first + string(must(io.ReadAll(replies))); all != "got one\ngot two\n" {
			t.Errorf("got %q", all)
		}
	}
}

func TestAReplyArrivesWholeFromAServerThatNeverReadsTheRequest(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	stream := strings.Repeat("data: {\"type\":\"ping\"}\n\n", 2000)
	l.listen(81, hastyServer(stream))
	l.configure(`"routes": [{"host": "api.anthropic.com", "address": "http://127.0.0.1:81"}]`)
	body := conversation(strings.Repeat("words ", 2<<20))
	for range 3 {
		for _, address := range []string{messagesURL, "http://allowed.example:81/"} {
			conn := l.open()
			go fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nProxy-Authorization: %s\r\nContent-Length: %d\r\n\r\n%s", address, basic("", l.run.Capability), len(body), body)
			if got, err := io.ReadAll(must(http.ReadResponse(conn.Reader, nil)).Body); string(got) != stream || err != nil {
				t.Fatalf("%s: %d of %d bytes, %v: %.200s", address, len(got), len(stream), err, got)
			}
		}
	}
}

func TestAReplyThatBreaksOffDoesNotLookWhole(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {\"type\":\"ping\"}\n\n")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	for _, address := range []string{messagesURL, allowedURL} {
		if _, err := io.ReadAll(must(l.client.Post(address, "", strings.NewReader("{}"))).Body); err == nil {
			t.Errorf("%s ended cleanly", address)
		}
	}
}
