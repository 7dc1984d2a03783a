package toolenv

import (
	"strings"
	"testing"
)

func TestSettingsLoseTheirCredentialsHoweverTheyWereSaved(t *testing.T) {
	const settings = "[user]\nname = A\nsigningkey = ~/.ssh/id.pub\n[http]\n\textraHeader = X-Id: HIDDEN\n; HIDDEN\n" +
		"[registry]\ntoken=\"HIDDEN\"\nindex-url = https://me:HID@DEN@mirror.test/simple\nAPI_KEY: HIDDEN\nsmtpPass HIDDEN"
	const want = "[user] name = A signingkey = ~/.ssh/id.pub [http] [registry] index-url = https://mirror.test/simple"
	for _, saved := range []string{settings, "\ufeff" + strings.ReplaceAll(settings, "\n", " \r\n")} {
		kept, err := WithoutCredentials([]byte(saved))
		if got := strings.Join(strings.Fields(strings.TrimPrefix(string(kept), "\ufeff")), " "); err != nil || got != want {
			t.Errorf("%q: wanted %q; got %q, %v", saved, want, got, err)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("[a]\r\nb = c", "\t")
	f.Fuzz(func(t *testing.T, before, indent string) {
		const value = "made-up-value"
		kept, err := WithoutCredentials([]byte(before + "\n" + strings.Repeat(" ", len(indent)) + "password = " + value))
		if err != nil || (strings.Contains(string(kept), value) && !strings.Contains(before, "made")) {
			t.Errorf("wanted the password left out; got %q, %v", kept, err)
		}
	})
}
