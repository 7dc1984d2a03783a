package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

func vaultFile(h *rig.Home) string {
	data, _ := os.ReadFile(filepath.Join(h.Dirs.State, "vault.json"))
	return string(data)
}

// vaultRefuses checks that a command fails with a clear error, and leaves the vault as it was.
func vaultRefuses(h *rig.Home, exit int, message, stdin string, args ...string) {
	h.T.Helper()
	before := vaultFile(h)
	if result := h.Feed(stdin, args...); result.Exit != exit || !strings.Contains(result.Stderr, message) {
		h.T.Errorf("agentctl %q: got %+v, want status %d and %q", args, result, exit, message)
	}
	if vaultFile(h) != before {
		h.T.Errorf("agentctl %q changed the vault", args)
	}
}

func TestVaultFromFirstSecretToRestore(t *testing.T) {
	t.Parallel()
	h := rig.New(t)
	server := tokenhost.Start(h)
	const phrase, newPhrase = tokenhost.Passphrase + "\n", "another phrase\n"
	set := []string{"secret", "set", "OTHER", "--host", "example.com", "--passphrase-fd", "0"}

	vaultRefuses(h, 8, "--passphrase-fd", "value", set[:5]...)
	server.Store("--path", "/v1")
	vaultRefuses(h, 8, "wrong passphrase", "wrong\nvalue", set...)
	vaultRefuses(h, 2, "the value is empty", phrase, set...)
	vaultRefuses(h, 2, ".env:2:", phrase, "secret", "import", h.Write(".env", "A=1\nB=\"open\n"), "--passphrase-fd", "0")

	// An import renews TOKEN, and keeps its scope.
	tokenhost.Operate(h, "\ufeffexport TOKEN='"+server.Value+"'\r\nDB_PASSWORD=\"made up\" # ours\r\n", "secret", "import", "-")
	listed := h.OK("secret", "list", "--json")
	if want := `[{"name":"DB_PASSWORD"},{"name":"TOKEN","hosts":["api.example.com"],"paths":["/v1"]}]` + "\n"; listed != want {
		t.Errorf("listed %s", listed)
	}

	backup := filepath.Join(h.Base, "backup.age")
	tokenhost.Operate(h, "", "secret", "backup", backup)
	tokenhost.Operate(h, newPhrase, "passphrase")
	h.KillBroker()
	vaultRefuses(h, 8, "wrong passphrase", phrase, "unlock", "--passphrase-fd", "0")
	if result := h.Feed(newPhrase, "secret", "rm", "DB_PASSWORD", "--passphrase-fd", "0"); result.Exit != 0 {
		t.Fatalf("%+v", result)
	}

	path := h.Write(filepath.Join(h.Dirs.State, "vault.json"), vaultFile(h)[:200])
	vaultRefuses(h, 1, "the vault is damaged", "", "secret", "list")
	vaultRefuses(h, 1, "the vault is damaged", newPhrase+"value", set...)
	vaultRefuses(h, 1, "the vault is damaged", newPhrase, "passphrase", "--passphrase-fd", "0")
	rig.Must(t, os.Rename(path, path+".damaged"))
	tokenhost.Operate(h, "", "secret", "restore", backup)
	if restored := h.OK("secret", "list", "--json"); restored != listed {
		t.Errorf("restored %s", restored)
	}
	server.WantNowhere(listed)
}
