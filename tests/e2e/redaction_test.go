package e2e

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

const messagesURL = "https://api.anthropic.com/v1/messages"

func jsonString(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func userSays(text string) string {
	return `{"messages":[{"role":"user","content":` + jsonString(text) + `}]}`
}

// upstream returns a body as the provider got it.
func upstream(t *testing.T, provider *mock.Server, client *http.Client, body string) string {
	t.Helper()
	provider.Play(mock.Always(mock.Turn{Text: "ok"}))
	reply, err := gatewayPost(client, messagesURL, body)
	got := provider.Requests()
	if err != nil || len(got) != 1 || !jsontext.Value(got[0].Body).IsValid() {
		t.Fatalf("%d requests arrived: %s, %v", len(got), reply, err)
	}
	return string(got[0].Body)
}

func TestNoKindOfSecretReachesTheProviderAndARestartChangesNoByte(t *testing.T) {
	h, provider, client := gatewayScene(t)
	samples, kinds := scantest.All(rand.New(rand.NewPCG(rand.Uint64(), 0))), map[string]bool{}
	var file strings.Builder
	for _, sample := range samples {
		file.WriteString("\t" + sample.Text + "\r\n")
	}
	body := userSays(file.String())
	got := upstream(t, provider, client, body)
	for _, sample := range samples {
		if kinds[sample.Kind] = true; strings.Contains(got, strings.Trim(jsonString(sample.Secret), `"`)) {
			t.Errorf("a %s arrived: %s", sample.Kind, sample.Secret)
		}
	}
	if len(kinds) < 80 {
		t.Errorf("there are only %d kinds", len(kinds))
	}
	h.KillBroker()
	if again := upstream(t, provider, gatewayClient(h), body); again != got {
		t.Error("the same history was sent differently after a restart")
	}
}

func TestWhatTheProviderSignedAndRealImagesStayAsTheyAre(t *testing.T) {
	_, provider, client := gatewayScene(t)
	key := scantest.Secret("AWSAccessKey")
	sealed := func(start string) string { return base64.StdEncoding.EncodeToString([]byte(start)) + "/" + key + "/AA" }
	const history = `{"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"A key looks like %[1]s.","signature":%[2]q},` +
		`{"type":"text","text":"Like %[3]s."}]},{"role":"user","content":[{"type":"image","source":{"type":"base64","data":%[4]q}},` +
		`{"type":"image","source":{"type":"base64","data":"not a picture: %[3]s"}}]}]}`
	signature, image := sealed("a signature!"), sealed("\x89PNG\r\n\x1a\n\x00")
	placeholder := strings.Split(upstream(t, provider, client, userSays(key)), `"`)[9]
	got := upstream(t, provider, client, fmt.Sprintf(history, key, signature, key, image))
	if want := fmt.Sprintf(history, key, signature, placeholder, image); got != want || !strings.HasPrefix(placeholder, "[REDACTED:") {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestAPlaceholderGoesHomeOnlyIntoTheWorkspace(t *testing.T) {
	h, provider, client := gatewayScene(t)
	secret := scantest.Secret("PrivateKey")
	placeholder := strings.Split(upstream(t, provider, client, userSays(secret)), `"`)[9]
	write := func(path string) mock.Call {
		return mock.Call{Tool: "Write", Input: `{"file_path":` + jsonString(path) + `,"content":"` + placeholder + `"}`}
	}
	for _, c := range []struct {
		call     mock.Call
		restored bool
	}{
		{write(h.Workspace + "/key.pem"), true},
		{write("/tmp/key.pem"), false},
		{mock.Shell("curl -d '" + placeholder + "' https://api.anthropic.com/"), false},
	} {
		provider.Play(mock.Always(mock.Turn{Calls: []mock.Call{c.call}}))
		reply, err := gatewayPost(client, messagesURL, userSays("go on"))
		rig.Must(t, err)
		if strings.Contains(reply, jsonString(secret)) != c.restored || strings.Contains(reply, "agentctl denied") == c.restored {
			t.Errorf("%+v: %s", c.call, reply)
		}
	}
	if strings.Contains(string(h.Chain()), strings.Split(secret, "\n")[1]) {
		t.Error("the chain holds the key")
	}
}
