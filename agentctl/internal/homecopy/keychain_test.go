package homecopy

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentctl/agentctl/internal/changes"
	"agentctl/broker/api"
	"agentctl/broker/harness"
)

// security stands in for macOS's program, with one item, which it keeps beside itself and prints as hex.
const security = `#!/bin/sh
echo "$*" >>"$0.arguments"
if [ "$1" = -i ]; then read -r line; [ ${#line} -lt 4096 ] || exit 0; eval "set -- $line"; fi
case $* in
"find-generic-password -a some one -s Claude Code-credentials -w") cat "$0.item" || exit 44 ;;
"add-generic-password -U -a some one -s Claude Code-credentials -X "*) echo "$8" >"$0.item" ;;
*) exit 2 ;;
esac
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func TestALoginInTheKeychainGetsStandInsAndIsRenewedThere(t *testing.T) {
	for name, padding := range map[string]int{"short": 1, "longer than a line": 5000} {
		t.Run(name, func(t *testing.T) {
			dir, h := t.TempDir(), harness.Named("claude-code")
			c := &Copy{
				Harness: h.Name, Dir: dir + "/own", Beside: dir + "/own.json", Root: dir + "/copy", Linked: true,
				State: dir + "/state/copy.json", Keychain: KeychainOf(h, "some one", ""),
			}
			c.Keychain.Program = dir + "/security"
			item, copied := c.Keychain.Program+".item", filepath.Join(c.Root, c.Keychain.File)
			access, renewed, other := rand.Text(), rand.Text(), strings.Repeat("x", padding)+rand.Text()
			must(t, os.WriteFile(c.Keychain.Program, []byte(security), 0o700))
			must(t, os.WriteFile(item, []byte(`{"claudeAiOauth":{"accessToken":"`+access+`"},"other":"`+other+`"}`), 0o600))

			_, err := c.Renew()
			must(t, err)
			if got := text(copied); !strings.Contains(got, api.StandInPrefix) || strings.Contains(got, access) ||
				strings.Contains(got, other) {
				t.Errorf("wanted only a stand-in in the run's file; got %q", got)
			}
			must(t, c.SaveLogin(api.HarnessLogin{Secrets: map[harness.Role]string{harness.Refresh: renewed}}))
			login, err := c.ReadLogin()
			if err != nil || login.Secrets[harness.Access] != access || login.Secrets[harness.Refresh] != renewed {
				t.Errorf("wanted the old access token and the new refresh token; got %v, %v", login, err)
			}
			if !strings.Contains(text(item), hex.EncodeToString([]byte(other))) {
				t.Errorf("wanted the rest of the item kept; got %s", text(item))
			}
			if padding == 1 && strings.Contains(text(c.Keychain.Program+".arguments"), "-X") {
				t.Error("wanted the login kept out of the arguments")
			}

			must(t, os.WriteFile(copied, []byte(`{"claudeAiOauth":{"accessToken":"planted"}}`), 0o600))
			before := text(item)
			err = c.Settle("", func(held []changes.Proposal) error {
				t.Errorf("wanted no token copied to the store; got %d proposals", len(held))
				return nil
			})
			if !errors.Is(err, errKeychain) || text(item) != before || text(filepath.Join(c.Dir, c.Keychain.File)) != "" {
				t.Errorf("wanted a run's own login refused, and none on disk; got %v", err)
			}
		})
	}
}

func TestAMovedDirectoryHasAnItemOfItsOwn(t *testing.T) {
	const want = "Claude Code-credentials-ba7816bf" // SHA-256 of "abc"
	if got := KeychainOf(harness.Named("claude-code"), "a", "abc").Service; got != want {
		t.Errorf("wanted %s; got %s", want, got)
	}
}
