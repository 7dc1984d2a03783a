package gateway

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/audit"
	"agentctl/broker/scan/scantest"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

var compressors = map[string]func(io.Writer) compressor{
	"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
	"br":      func(w io.Writer) compressor { return brotli.NewWriterLevel(w, 1) },
	"zstd":    func(w io.Writer) compressor { return must(zstd.NewWriter(w)) },
}

func compress(encoding, text string) string {
	var out bytes.Buffer
	w := compressors[encoding](&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func (l *lab) placeholder(secret string) string { return l.run.Secrets.Mask(secret) }

func TestEveryPartOfAModelRequestIsRedactedButItsKey(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.configure(`"routes": [{"host": "models.example", "provider": "anthropic"}]`)
	secret, key := newSecret(), scantest.Secret("AnthropicKey")
	got := l.passed(l.post("https://models.example/api/log/"+secret+"?a=%2f&note="+secret+"&key="+key, "saw "+secret+" and "+key,
		"X-Api-Key", key, "X-Note", "saw "+secret))
	if strings.Contains(fmt.Sprint(got.URL, got.Header), secret) || strings.Contains(got.body, key) || strings.Contains(got.body, secret) {
		t.Errorf("a secret arrived: %s %v %s", got.URL, got.Header, got.body)
	}
	if query := got.URL.Query(); got.Header.Get("X-Api-Key") != key || query.Get("key") != key || query.Get("note") != l.placeholder(secret) {
		t.Errorf("arrived as %s %v", got.URL, got.Header)
	}
	if chain := l.chain(); strings.Contains(chain, secret) || strings.Contains(chain, key) || len(l.lastDecision().Findings) == 0 {
		t.Errorf("the chain is %s", chain)
	}
}

func TestABodyIsRedactedTheSameAtEverySizeAndInEveryFraming(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	secret := newSecret()
	for _, h2 := range []bool{false, true} {
		l.client = l.newClient(l.run, h2)
		for _, edge := range []int{smallBody, 2 * smallBody, maxScannedFirst} {
			for size := edge - 1; size <= edge+1; size++ {
				body := conversation(strings.Repeat(" ", size-len(conversation(secret))) + secret)
				for _, framed := range []io.Reader{strings.NewReader(body), unsized(body)} {
					if got := l.passed(l.send(http.MethodPost, messagesURL, framed)); got.body != strings.Replace(body, secret, l.placeholder(secret), 1) {
						t.Fatalf("%d bytes arrived as %d, ending %q", size, len(got.body), got.body[max(0, len(got.body)-80):])
					}
				}
			}
		}
	}
	for encoding := range compressors {
		got := l.passed(l.post(messagesURL, compress(encoding, conversation(secret)), "Content-Encoding", encoding))
		if got.body != conversation(l.placeholder(secret)) || got.Header.Get("Content-Encoding") != "" {
			t.Errorf("%s arrived as %q", encoding, got.body)
		}
	}
}

func TestAModelRequestThatCannotBeReadIsRefusedInTheProvidersShape(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	whole := compress("gzip", conversation("hi"))
	for _, c := range []struct {
		url, body string
		headers   []string
	}{
		{url: messagesURL, body: `{"messages":[`},
		{url: messagesURL, body: strings.Repeat("[", 1001) + strings.Repeat("]", 1001)},
		{messagesURL, whole[:len(whole)-4], []string{"Content-Encoding", "gzip"}},
		{messagesURL, conversation("hi"), []string{"Content-Encoding", "lzma"}},
		{"https://api.anthropic.com/api/log", `{"a":`, []string{"Content-Type", "application/json"}},
		{"https://api.anthropic.com/api/log", "h\x00i\x00", []string{"Content-Type", "text/plain; charset=UTF-16LE"}},
	} {
		r := l.post(c.url, c.body, c.headers...)
		if l.stopped(r, `{"type":"error"`); r.Header.Get("X-Should-Retry") != "false" {
			t.Errorf("%.20q: %v", c.body, r.Header)
		}
	}
}

func TestTheSizeLimitHoldsBeforeAndAfterDecompression(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	bomb := strings.Repeat(compress("zstd", strings.Repeat(" ", 8<<20)), 8<<10) // 64 GiB
	l.stopped(l.post(messagesURL, bomb, "Content-Encoding", "zstd"), "limit of 64 MiB")

	// This client, like many, sends all of its request before it reads.
	conn := l.open()
	fmt.Fprintf(conn, "POST /%s/anthropic/v1/messages HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", l.run.Capability, maxBody+1)
	must(conn.Write(make([]byte, maxBody+1)))
	if resp := must(http.ReadResponse(conn.Reader, nil)); resp.StatusCode != http.StatusRequestEntityTooLarge {
		t.Error(resp.Status)
	}
}

func TestObserveForwardsUnchangedAndRecordsWhatItFound(t *testing.T) {
	l := newLab(t, api.RunSpec{Profile: action.Observe})
	secret := newSecret()
	body := compress("gzip", conversation(secret))
	got := l.passed(l.post(messagesURL+"?a="+secret, body, "Content-Encoding", "gzip", "X-Note", secret))
	if got.body != body || got.URL.Query().Get("a") != secret || got.Header.Get("X-Note") != secret {
		t.Errorf("arrived as %s %v", got.URL, got.Header)
	}
	if r := l.lastDecision(); !r.NotEnforced || !slices.Equal(r.Findings, []action.Finding{{Kind: "GitHubToken", Count: 3}}) {
		t.Errorf("recorded %+v", r)
	}
	if l.passed(l.post(messagesURL, "{")); !l.lastDecision().Unmeasured {
		t.Error("a body that could not be read is not Unmeasured")
	}
	if got := l.passed(l.send(http.MethodPost, "https://other.example/", unsized(secret))); got.body != secret || strings.Contains(l.chain(), secret) {
		t.Errorf("arrived as %q", got.body)
	}
}

func TestARunWithNoKeyAdoptsNobodys(t *testing.T) {
	l := newLab(t, api.RunSpec{Given: []string{"given"}})
	l.stopped(l.post(messagesURL, conversation("hi"), "X-Api-Key", "found"), "rule unknown-key")
	l.passed(l.post(messagesURL, conversation("hi"), "X-Api-Key", "given"))
	l.stopped(l.post(messagesURL, conversation("hi"), "X-Api-Key", "given", "Authorization", "Bearer found"), "rule unknown-key")
	l.stopped(l.post(messagesURL+"?key=found", conversation("hi"), "X-Api-Key", "given"), "rule unknown-key")
	l.stopped(l.post("https://api.anthropic.com/v1/files", "data", "X-Api-Key", "found"), "rule model-upload")
	l.rules(`{"id": "mine", "match": {"mark": ["foreign_key"]}, "decision": "allow"}`)
	l.passed(l.post(messagesURL, conversation("hi"), "X-Api-Key", "found"))
}

func TestOnlyTheUsersOwnServerTakesTheFirstKeyAsTheRuns(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.configure(`"routes": [{"host": "models.example", "provider": "openai"}, {"host": "openrouter.ai", "provider": "openai"}]`)
	const own = "https://models.example/v1/chat/completions"
	l.passed(l.post(own, conversation("hi"), "X-Api-Key", "first"))
	l.passed(l.post(own, conversation("hi"), "Authorization", "Bearer first"))
	l.stopped(l.post(own, conversation("hi"), "X-Api-Key", "second"), "rule unknown-key")
	l.stopped(l.post("https://openrouter.ai/api/v1/chat/completions", conversation("hi"), "X-Api-Key", "first"), "rule unknown-key")
}

func toolReply(command string) string {
	return `{"type":"message","role":"assistant","content":[{"type":"tool_use","id":"toolu_1","name":"Bash","input":{"command":"` + command +
		`"}}],"stop_reason":"tool_use","usage":{"input_tokens":7,"output_tokens":3}}`
}

func TestCallsAreGatedInCompressedRepliesAndTheirResultsRecorded(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.rules(`{"id": "no-make", "match": {"tool": ["Bash"]}, "decision": "deny"}`)
	for encoding := range compressors {
		l.handle(func(w http.ResponseWriter, r *http.Request) {
			if offered := r.Header.Get("Accept-Encoding"); strings.Contains(offered, "lzma") {
				t.Errorf("the server was offered %s", offered)
			}
			w.Header().Set("Content-Encoding", encoding)
			_, _ = io.WriteString(w, compress(encoding, toolReply("make all")))
		})
		if r := l.post(messagesURL, conversation("hi"), "Accept-Encoding", "lzma, "+encoding); strings.Contains(r.body, `"name":"Bash"`) || !strings.Contains(r.body, "no-make") {
			t.Errorf("%s: %q", encoding, r.body)
		}
	}
	l.handle(nil)
	l.passed(l.post(messagesURL, `{"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_1"}]}]}`))
	if results := l.records(audit.EventResult); len(results) != 1 || results[0].Call != "toolu_1" {
		t.Errorf("results are %+v", results)
	}
	// A reply's cost is recorded just after it has left, so the last one's may be on its way.
	if usage := l.records(audit.EventUsage); len(usage) < len(compressors) || usage[0].Usage.Total() != 10 {
		t.Errorf("usage is %+v", usage)
	}
}

func TestAReplyThatCannotBeReadIsNotPassed(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	for encoding, body := range map[string]string{"lzma": toolReply("make all"), "identity": toolReply("make all") + "}"} {
		l.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			_, _ = io.WriteString(w, strings.Replace(body, `"role"`, `"role"x`, 1))
		})
		r := l.post(messagesURL, conversation("hi"))
		if l.stopped(r, "unreadable-reply"); strings.Contains(r.body, "make all") {
			t.Errorf("%s: %s", encoding, r.body)
		}
	}
}

func TestEachEventOfASlowStreamArrivesAtOnce(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	const event = `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"hi"}}`
	for _, c := range []struct{ url, kind, ending, encoding string }{
		{messagesURL, "text/event-stream", "\n\n", ""}, {messagesURL, "", "\r\n\r\n", ""}, {messagesURL, "", "\r\r", ""},
		{messagesURL, "text/event-stream", "\n\n", "gzip"}, {messagesURL, "text/event-stream", "\n\n", "br"},
		{messagesURL, "text/event-stream", "\n\n", "zstd"}, {"https://allowed.example:8443/", "", "\n\n", ""},
	} {
		heard := make(chan struct{})
		l.handle(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = strings.Fields(c.kind)
			w.Header()["Content-Encoding"] = strings.Fields(c.encoding)
			write := func() { _, _ = io.WriteString(w, event+c.ending) }
			if c.encoding != "" {
				z := compressors[c.encoding](w)
				defer z.Close()
				write = func() { _, _ = io.WriteString(z, event+c.ending); z.Flush() }
			}
			for range 3 {
				write()
				w.(http.Flusher).Flush()
				<-heard
			}
		})
		resp := must(l.client.Post(c.url, "", strings.NewReader(conversation("hi"))))
		if got := resp.Header.Get("Content-Type"); got != c.kind {
			t.Errorf("%+v: Content-Type is %q", c, got)
		}
		stream := bufio.NewReader(resp.Body)
		for range 3 {
			got := make([]byte, len(event+c.ending))
			if _, err := io.ReadFull(stream, got); err != nil || string(got) != event+c.ending {
				t.Fatalf("%+v: %q, %v", c, got, err)
			}
			heard <- struct{}{}
		}
		_, _ = io.Copy(io.Discard, stream)
	}
}

func TestARunCountsEachSecretOnceHoweverOftenItIsSent(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	first, second := newSecret(), newSecret()
	for _, text := range []string{first + " " + first, second, first} {
		l.passed(l.post(messagesURL, conversation(text)))
	}
	if n := l.run.Tally.Summary().Redacted; n != 2 {
		t.Errorf("%d secrets were counted", n)
	}
}
