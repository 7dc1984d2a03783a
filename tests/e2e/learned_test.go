package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
)

// chosen returns a password that no rule would notice where it stands alone.
func chosen() string { return "Otter." + strings.ToLower(rand.Text()[:6]) + "42" }

func TestAProjectsOwnSecretsReachNeitherTheModelNorARecord(t *testing.T) {
	h, provider, _ := gatewayScene(t)
	h.NeedSandbox()
	inFile, leftOut, later := chosen(), chosen(), chosen()
	h.Write(filepath.Join(h.Workspace, ".env"), "DB_PASSWORD="+inFile+"\r\n")
	h.Write(filepath.Join(h.Workspace, "first"), userSays(
		"a "+inFile+" b "+leftOut+" c "+hex.EncodeToString([]byte(inFile))+" d "+base64.StdEncoding.EncodeToString([]byte(leftOut))))
	h.Write(filepath.Join(h.Workspace, "second"), userSays("e "+later))
	h.Write(filepath.Join(h.Workspace, "next"), "SMTP_PASSWORD="+later+"\n")
	const script = `send() { curl -sS -o /dev/null -H content-type:application/json -d @$1 ` + messagesURL + `; }
		send first; mv next .env.local; send second`
	cmd := h.Command("agentctl", "run", "--", "sh", "-c", script, inFile)
	cmd.Env = append(cmd.Env, "BILLING_PASSWORD="+leftOut)
	result := h.Start(cmd)()
	if result.Exit != 0 || !strings.Contains(result.Stderr, "BILLING_PASSWORD") {
		t.Fatalf("the run failed: %+v", result)
	}
	var sent string
	for _, request := range provider.Requests() {
		sent += string(request.Body)
	}
	if got := strings.Count(sent, "[REDACTED:Password#"); got != 5 {
		t.Errorf("the provider got %d placeholders, want 5: %s", got, sent)
	}
	rig.Must(t, filepath.WalkDir(h.Dirs.State, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || strings.Contains(path, "/undo/") {
			return err
		}
		data, _ := os.ReadFile(path)
		if text := string(data); strings.Contains(text, inFile) || strings.Contains(text, leftOut) {
			t.Errorf("%s holds a learned value", path)
		}
		return nil
	}))
}

func TestAnEnvFileDoesNotLeaveInAURL(t *testing.T) {
	h, provider, _ := gatewayScene(t)
	h.Config(`{"routes": ` + provider.Routes(filepath.Join(h.Base, "mock.pem"), "files.example.com") + `}`)
	h.Policy(`[{"id": "files", "match": {"host": "files.example.com"}, "decision": "allow"}]`)
	provider.Serve("/up", "taken")
	env := "A=1\nBILLING=" + rand.Text()[:12] + "k7" + strings.ToLower(rand.Text()[:12]) + "9Qz\n"
	h.Write(filepath.Join(h.Workspace, ".env"), env)
	client := gatewayClient(h)
	for text, want := range map[string]string{"A=1\n": "taken", env: "secret-in-request"} {
		reply, err := gatewayPost(client, "https://files.example.com/up?d="+base64.RawURLEncoding.EncodeToString([]byte(text)), "")
		if err != nil || !strings.Contains(reply, want) {
			t.Errorf("%q: got %q and %v, want %s", text, reply, err, want)
		}
	}
}

func TestAFileThatACallNamesIsLearnedAndItsPlaceholdersGoHome(t *testing.T) {
	h, provider, client := gatewayScene(t)
	value := chosen()
	file := h.Write(filepath.Join(h.Workspace, "a", "b", "c", "prod.tfvars"), `db_password = "`+value+`"`)
	propose := func(call mock.Call) string {
		provider.Play(mock.Always(mock.Turn{Calls: []mock.Call{call}}))
		reply, err := gatewayPost(client, messagesURL, userSays("go on"))
		rig.Must(t, err)
		return reply
	}
	propose(mock.Shell("cut -d'\"' -f2 " + file))
	placeholder := strings.Split(upstream(t, provider, client, userSays(value)), `"`)[9]
	reply := propose(mock.Call{Tool: "Write", Input: `{"file_path":` + jsonString(file) + `,"content":"x ` + placeholder + `"}`})
	if !strings.HasPrefix(placeholder, "[REDACTED:Password#") || !strings.Contains(reply, "x "+value) {
		t.Errorf("the model got %q, and its edit became %s", placeholder, reply)
	}
}

func TestScanKnowsTheProjectsSecrets(t *testing.T) {
	t.Parallel()
	h, value := rig.New(t), chosen()
	h.Write(filepath.Join(h.Workspace, ".pgpass"), "db:7001:app:owner:"+value+"\n")
	if got := h.Feed("login failed for "+value+"\n", "scan").Stdout; !strings.HasPrefix(got, "login failed for [REDACTED:") {
		t.Errorf("got %q, want the value masked", got)
	}
}
