package gateway

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"agentctl/broker/api"
)

// serveSocket has the servers answer each message with what answer returns.
func (l *lab) serveSocket(answer func(message string) string) {
	l.handle(func(w http.ResponseWriter, r *http.Request) {
		c, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"Chat.v2"}})
		if err != nil {
			return
		}
		defer c.Close(4000, "bye")
		c.SetReadLimit(-1)
		for {
			kind, message, err := c.Read(r.Context())
			if err != nil || string(message) == "quit" {
				return
			}
			_ = c.Write(r.Context(), kind, []byte(answer(string(message))))
		}
	})
}

func (l *lab) openSocket(address string) (*websocket.Conn, func(string) (string, error)) {
	l.Helper()
	c, _, err := websocket.Dial(l.Context(), address, &websocket.DialOptions{
		HTTPClient: l.client, Subprotocols: []string{"other", "Chat.v2"}, CompressionMode: websocket.CompressionContextTakeover,
	})
	if err != nil {
		l.Fatal(err)
	}
	l.Cleanup(func() { _ = c.CloseNow() })
	c.SetReadLimit(-1)
	return c, func(message string) (string, error) {
		_ = c.Write(l.Context(), websocket.MessageText, []byte(message))
		_, answer, err := c.Read(l.Context())
		return string(answer), err
	}
}

func TestASocketRelaysMessagesButNoSecret(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	secret := newSecret()
	l.serveSocket(func(message string) string {
		if strings.Contains(message, secret) {
			t.Error("the secret arrived")
		}
		return message
	})
	c, say := l.openSocket(allowedURL)
	for _, size := range []int{0, 5, copySize, copySize + 1, 3 << 20} {
		if message := strings.Repeat("ab ", size)[:size]; must(say(message)) != message {
			t.Errorf("%d bytes came back changed", size)
		}
	}
	if _, err := say("quit"); websocket.CloseStatus(err) != 4000 || c.Subprotocol() != "Chat.v2" {
		t.Errorf("protocol %q, closed with %v", c.Subprotocol(), err)
	}
	_, say = l.openSocket(allowedURL)
	if _, err := say("note " + secret); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("closed with %v", err)
	}
	_, say = l.openSocket(allowedURL)
	l.run.End(errors.New("revoked"))
	if _, err := say("hello"); err == nil {
		t.Error("the socket outlived its run")
	}
}

func TestASocketIsMoreThanAGetAndARefusedUpgradeIsRelayed(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.handle(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUpgradeRequired) })
	for address, want := range map[string]int{"https://docs.example/": 403, "https://api.openai.com/v1/responses": 426} {
		if _, resp, err := websocket.Dial(t.Context(), address, &websocket.DialOptions{HTTPClient: l.client}); resp == nil || resp.StatusCode != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestASocketToAModelIsRedactedAndGated(t *testing.T) {
	l := newLab(t, api.RunSpec{})
	l.rules(`{"id": "no-shell", "match": {"tool": ["exec_command"]}, "decision": "deny"}`)
	secret, arrived := newSecret(), make(chan string, 4)
	l.serveSocket(func(message string) string {
		arrived <- message
		return `{"type":"response.output_item.done","output_index":0,"item":{"type":"function_call","id":"fc_1","call_id":"call_1",` +
			`"name":"exec_command","arguments":"{\"cmd\":\"make all\"}"}}`
	})
	_, say := l.openSocket("https://api.openai.com/v1/responses")
	if answer := must(say(`{"input":`)); !strings.Contains(answer, "cannot be inspected") {
		t.Errorf("a broken message got %s", answer)
	}
	if answer := must(say(`{"type":"response.create","input":"` + secret + `"}`)); strings.Contains(answer, `make all\"}`) {
		t.Errorf("the call got through: %s", answer)
	}
	if got := <-arrived; got != `{"type":"response.create","input":"`+l.placeholder(secret)+`"}` {
		t.Errorf("the model got %s", got)
	}
	if last := l.lastDecision(); last.Rule != "no-shell" {
		t.Errorf("the last decision is %+v", last)
	}
}
