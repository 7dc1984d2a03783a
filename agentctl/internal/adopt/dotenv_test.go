package adopt

import (
	"maps"
	"strings"
	"testing"

	"agentctl/broker/api"
)

func TestDotenvAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]map[string]string{
		"\ufeff# top\r\n\r\nexport A=one\r\n  B = two words  # why\r\n": {"A": "one", "B": "two words"},
		"\xff\xfeA\x00=\x00b\x00":                    {"A": "b"},
		`A="x # y" # z` + "\nB='a\\n$A'\nC=a#b=c":    {"A": "x # y", "B": `a\n$A`, "C": "a#b=c"},
		`A="1\n\"2\"\\"` + "\n" + `B="C:\dir"`:       {"A": "1\n\"2\"\\", "B": `C:\dir`},
		"KEY=\"line 1\r\nline 2\"\nNEXT=1":           {"KEY": "line 1\nline 2", "NEXT": "1"},
		"A=pa$WORD$\nB=\"$2b$10$X\"":                 {"A": "pa$WORD$", "B": "$2b$10$X"},
		"U=me\nA=${U}:$U/${V:-x}\nB=\"\\${U}\"":      {"U": "me", "A": "me:me/x", "B": "${U}"},
		"A=old\nA=new\nEMPTY=\nNONE= # later\nB: c":  {"A": "new", "B": "c"},
		"export\tA='x';\nexported=1\nB=#not-comment": {"A": "x", "exported": "1", "B": "#not-comment"},
	} {
		secrets, _, err := Dotenv(".env", strings.NewReader(text))
		got := map[string]string{}
		for _, s := range secrets {
			got[s.Name] = s.Value
		}
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestDotenvErrorsNameTheLineAndNeverTheValue(t *testing.T) {
	for _, line := range []string{
		"hunter2", `B="hunter2`, `B="a"hunter2`, "B=${hunter2}", "B=$(hunter2)", "B=“hunter2”",
		"my-hunter2=x", "https://hunter2", "B=hunter2\xe9", "B=hunter2" + strings.Repeat("x", api.MaxSecretSize),
	} {
		_, _, err := Dotenv(".env", strings.NewReader("A=1\n\n"+line+"\n"))
		if err == nil || !strings.HasPrefix(err.Error(), ".env:3: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v", line, err)
		}
	}
}

func TestOnlyPlainSettingsEscapeRedaction(t *testing.T) {
	for line, want := range map[string]bool{
		"NODE_ENV=production":                  true,
		"APP_URL=http://localhost:3000/":       true,
		"DB_PASSWORD=production":               false,
		"DB_HOST=u:p@db":                       false,
		"HOOK_URL=https://example.com/T0/B0/x": false,
		"DB_URL=https://u:p@example.com":       false,
	} {
		if secrets, _, _ := Dotenv(".env", strings.NewReader(line)); secrets[0].Setting != want {
			t.Errorf("%s: Setting is %v", line, !want)
		}
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("export A=\"b\\n${C:-d}\" # e\nF='g'\nH=$A$A")
	f.Fuzz(func(t *testing.T, text string) {
		secrets, _, _ := Dotenv(".env", strings.NewReader(text))
		for _, s := range secrets {
			if !api.IsSecretName(s.Name) || s.Value == "" || len(s.Value) > api.MaxSecretSize {
				t.Fatalf("accepted %+v", s)
			}
		}
	})
}
