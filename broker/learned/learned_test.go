package learned

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentctl/broker/rawjson"
	"agentctl/broker/scan"
	"agentctl/broker/userfs"
)

type lab struct {
	*testing.T
	*Watcher
	told []string
}

// counting is the local files, with a count of the directories listed.
type counting struct {
	userfs.FS
	listed *[]string
}

func (c counting) List(dir string) ([]string, error) {
	*c.listed = append(*c.listed, dir)
	return c.FS.List(dir)
}

func newLab(t *testing.T) *lab {
	scanner, err := scan.New(scan.Options{Key: []byte("key")})
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	l := &lab{T: t}
	l.Watcher = New(scanner.NewSession(nil), Project{
		Files: userfs.Local, Workspace: dir, Dir: dir, Confined: true, Tell: func(text string) { l.told = append(l.told, text) },
	})
	return l
}

func (l *lab) write(name, text string) string {
	name = filepath.Join(l.Workspace, name)
	_ = os.MkdirAll(filepath.Dir(name), 0o700)
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		l.Fatal(err)
	}
	return name
}

func (l *lab) git(args ...string) string {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = l.Workspace, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.Workspace, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		l.Fatalf("git %v: %v: %s", args, err, out)
	}
	return string(out)
}

// send returns texts as a model would get them.
func (l *lab) send(texts ...string) (sent []string) {
	l.due = time.Time{}
	l.Refresh()
	body, _ := json.Marshal(texts)
	doc, _ := rawjson.Parse(body)
	out, _ := l.session.RedactJSON(doc, nil)
	if err := json.Unmarshal(out, &sent); err != nil {
		l.Fatalf("%s: %v", out, err)
	}
	return sent
}

func (l *lab) knows(value string) bool {
	return !strings.Contains(l.send(rand.Text() + " saw " + value)[0], value)
}

// word returns a value that no rule would take for a secret where it stands alone.
func word() string { return "Otter" + strings.ToLower(rand.Text()[:6]) + "42" }

func TestEachFormatIsRead(t *testing.T) {
	for name, content := range map[string]string{
		".env":                        "\ufeffPORT=80\r\nbroken line\r\nexport DB_PASSWORD = '§' # why\r\n",
		".env.production":             "DATABASE_URL=postgres://app:§@db/app\n",
		".env.local":                  "A=§\nSTRIPE_SECRET=${A}\n",
		"api/prod.env":                "SMTP_PASS=\"§\"\n",
		".env.hooks":                  "CHAT_WEBHOOK_URL=https://example.com/hooks/§k7Qx9Zp2Lm4Vw8Rt\n",
		".envrc":                      "use nix\nexport API_TOKEN=§\n",
		"gradle.properties":           "signing.password=§\n",
		".my.cnf":                     "[client]\npassword = §\n",
		"terraform.tfvars":            "users = {\n  app = { password = \"§\" }\n}\n",
		"half.auto.tfvars":            "zone = null\ndb_password = \"§\"\nlist = [",
		"terraform/terraform.tfstate": `{"outputs":{"login":{"sensitive":true,"value":{"a":1}},"b":{"value":"§","sensitive":true}}}`,
		"terraform.tfstate.backup":    `{"instances":[{"attributes":{"x":"§"},"sensitive_attributes":[[{"type":"get_attr","value":"x"}]]}]}`,
		"appsettings.Local.json":      "{\n// mine\n\"Db\": {\"Password\": \"§\",}}",
		"config/database.yml":         "a: 1\n---\nproduction:\n  password: >-\n    §\n",
		"secret.yaml":                 "kind: Secret\ndata:\n  password: ¤\n",
		"values-prod.yaml":            "env:\n- value: §\n  name: DB_PASSWORD\n",
		".streamlit/secrets.toml":     "[db]\npassword = '''§'''\n",
		".pgpass":                     "db:7001:app:owner:§\n",
		".netrc":                      "machine a login b password §\n",
		"userlist.txt":                "\"app\" \"§\"\r\n",
		"chap-secrets":                "# client server secret\nann * § *\n",
		"rsyncd.secrets":              "ann:§\n",
		"config/master.key":           "§\n",
		"secrets/postgres":            "§",
		"wp-config.php":               "<?php define('DB_PASSWORD', '§');",
	} {
		l, value := newLab(t), word()
		l.write(name, strings.NewReplacer("§", value, "¤", base64.StdEncoding.EncodeToString([]byte(value))).Replace(content))
		l.Start()
		if name == ".env.hooks" {
			value += "k7Qx9Zp2Lm4Vw8Rt"
		}
		if !l.knows(value) || l.told != nil {
			t.Errorf("%s: its secret is not known; the user is told %q", name, l.told)
		}
	}
}

func TestSettingsAndExamplesAreNotLearned(t *testing.T) {
	l := newLab(t)
	plain := []string{"acme-shop-2024", "https://example.com/v12", "/run/secrets/db01", "your-password-here", "shop_dev42", word()}
	l.write(".env", fmt.Sprintf("APP_NAME=%s\nTOKEN_URL=%s\nDB_PASSWORD_FILE=%s\nSMTP_PASSWORD=%s\nDB_USER=%s\nDB_PASSWORD=%[5]s\n",
		plain[0], plain[1], plain[2], plain[3], plain[4]))
	l.write(".env.example", "DB_PASSWORD="+plain[5])
	l.Start()
	for _, value := range plain {
		if l.knows(value) {
			t.Errorf("%s is masked, want it left alone", value)
		}
	}
}

func TestALearnedValueIsFoundInEveryForm(t *testing.T) {
	for _, value := range []string{word(), "Kö" + word() + ` <a&b> "x"/+`, "harbour otter " + strings.ToLower(word()), "9081726354" + "7"} {
		l := newLab(t)
		l.write(".env", "DB_PASSWORD='"+value+"'\n")
		l.Start()
		forms := [][2]string{
			{"x" + value + "y", value}, {"│ " + value + " │", value}, {"\x1b[31m" + value[:4] + "\x1b[m\x1b[K" + value[4:], value[4:]},
			{"?q=" + url.QueryEscape(value), url.QueryEscape(value)[3:]}, {fmt.Sprintf("% X", value), fmt.Sprintf("% X", value[3:])},
			{hex.Dump([]byte("0123456789abcdef" + value)), fmt.Sprintf("% x", value[:6])},
		}
		for pad := range 60 {
			whole := []byte(strings.Repeat(".", pad) + value + "\n..")
			for width, encoded := range map[int]string{
				76: base64.StdEncoding.EncodeToString(whole), 999: base64.RawURLEncoding.EncodeToString(whole), 60: hex.EncodeToString(whole),
			} {
				var lines []string
				for line := range slices.Chunk([]byte(encoded), width) {
					lines = append(lines, string(line))
				}
				from, to := (pad+4)*len(encoded)/len(whole)+1, (pad+len(value)-1)*len(encoded)/len(whole)-2
				forms = append(forms, [2]string{strings.Join(lines, "\n"), encoded[from:to]})
			}
		}
		for _, form := range forms {
			got := l.send(form[0])[0]
			if strings.Contains(strings.ReplaceAll(got, "\n", ""), form[1]) || !strings.Contains(got, "[REDACTED:") {
				t.Errorf("%q gets through as %q", value, got)
			}
			if l.session.Leaks("example.com", []byte(form[0])) == nil {
				t.Errorf("%q is no leak as %q", value, form[0])
			}
		}
	}
}

func TestACommonWordIsMaskedOnlyWhereItIsAssigned(t *testing.T) {
	l := newLab(t)
	l.write(".env", "POSTGRES_PASSWORD=postgres\n")
	l.Start()
	const prose = "image: postgres\nPOSTGRES_USER=postgres\nstart postgres first"
	got := l.send("POSTGRES_PASSWORD=postgres\n", `password: "postgres"`, "postgres://app:postgres@db", prose)
	for _, text := range got[:3] {
		if strings.Count(text, "[REDACTED:") != 1 {
			t.Errorf("got %q, want one placeholder", text)
		}
	}
	edit, _ := json.Marshal(got[0] + "PORT=1\n")
	if restored := l.session.Restore(edit); string(restored.Input) != `"POSTGRES_PASSWORD=postgres\nPORT=1\n"` {
		t.Errorf("the edit is restored as %s", restored.Input)
	}
	if after := l.send(prose + ".")[0]; got[3] != prose || after != prose+"." {
		t.Errorf("other text becomes %q, and after an edit %q", got[3], after)
	}
}

func TestAChangeIsLearnedAndHistoryStays(t *testing.T) {
	l, old, fresh := newLab(t), word(), word()
	l.write(".env", "DB_PASSWORD="+old)
	l.Start()
	first := l.send("a "+old, "b "+fresh)
	l.write(".env", "DB_PASSWORD="+fresh) // of the same size, and perhaps in the same tick
	second := l.send("a "+old, "b "+fresh, "c "+old+" "+fresh)
	if !slices.Equal(first, second[:2]) || first[1] != "b "+fresh {
		t.Errorf("the history %q becomes %q", first, second[:2])
	}
	if strings.Count(second[2], "[REDACTED:") != 2 {
		t.Errorf("new text is sent as %q, want both values masked", second[2])
	}
}

func TestOnlyUntrackedFilesAreLearnedAndTheTreeIsNotWalked(t *testing.T) {
	for _, setup := range [][]string{{"sha1", "2"}, {"sha1", "4"}, {"sha256", "3"}, {"sha256", "4"}} {
		l := newLab(t)
		var listed []string
		l.Files = counting{l.Files, &listed}
		tracked, ignored, nested, deep := word(), word(), word(), word()
		l.git("init", "-q", "--object-format="+setup[0])
		l.write(".env.test", "DB_PASSWORD="+tracked)
		l.write("apps/web/package.json", "{}")
		l.write("apps/"+strings.Repeat("long", 50)+"/main.go", "")
		l.write("src/a/b/main.go", "")
		l.git("add", ".")
		l.git("update-index", "--skip-worktree", "apps/web/package.json")
		l.git("update-index", "--index-version", setup[1])
		var names string
		for name := range l.indexOf(l.Workspace).names() {
			names += string(name) + "\n"
		}
		if want := l.git("ls-files"); names != want {
			t.Errorf("%v: the index lists %q, want %q", setup, names, want)
		}
		l.write(".env", "DB_PASSWORD="+ignored)
		l.write("apps/web/.env.local", "DB_PASSWORD="+nested)
		l.write("node_modules/a/.env", "DB_PASSWORD="+tracked)
		hidden := l.write("src/a/b/.env", "DB_PASSWORD="+deep)
		l.Start()
		if len(listed) != 1 {
			t.Errorf("%v: the launch lists %q, want only the workspace", setup, listed)
		}
		if got := []bool{l.knows(tracked), l.knows(ignored), l.knows(nested), l.knows(deep)}; !slices.Equal(got, []bool{false, true, true, false}) {
			t.Errorf("%v: of the tracked, ignored, nested and deep values it knows %v, want the middle two", setup, got)
		}
		if l.Meet([]string{hidden}); !l.knows(deep) {
			t.Errorf("%v: a file that a call names is not learned", setup)
		}
	}
}

func TestAConfinedRunLearnsNothingFromOutsideItsWorkspace(t *testing.T) {
	for _, confined := range []bool{true, false} {
		l, value := newLab(t), word()
		outside := newLab(t).write(".env", "DB_PASSWORD="+value)
		if err := os.Symlink(outside, l.Workspace+"/.env"); err != nil {
			t.Fatal(err)
		}
		l.Confined = confined
		l.Start()
		if l.Meet([]string{outside}); l.knows(value) == confined {
			t.Errorf("confined is %t, and knowing the value is too", confined)
		}
	}
}

func TestTheUserIsToldOfEachLimit(t *testing.T) {
	l := newLab(t)
	var many strings.Builder
	for i := range scan.MaxLearned + 1 {
		fmt.Fprintf(&many, "A%d_PASSWORD=%s\n", i, word())
	}
	l.write(".env", many.String())
	l.write("big.tfstate", strings.Repeat(" ", userfs.MaxRead+1))
	l.write("deep.tfvars", "a = "+strings.Repeat("[", userfs.MaxRead-4))
	l.Start()
	if len(l.told) != 2 || !strings.Contains(l.told[0], "limit") || !strings.Contains(l.told[1], "limit of 4 MiB") {
		t.Errorf("the user is told %q, want the two limits", l.told)
	}
}

func FuzzFiles(f *testing.F) {
	f.Add("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + strings.Repeat("\x00", 61) + "\x01\x00a\x00" + strings.Repeat("\x00", 70))
	f.Add("A=1\nB=\"${A}\n\"\npassword: {a: [1]}")
	f.Fuzz(func(t *testing.T, text string) {
		for name := range (index{data: []byte(text)}).names() {
			if len(name) == 0 || len(name) > len(text) {
				t.Errorf("an index of %d bytes has the name %q", len(text), name)
			}
		}
		for _, parse := range []parser{assignments, pgpass, netrc, keyFile, tree(decodeJSON, maxTree)} {
			settingsOf([]byte(text), parse)
		}
	})
}

func TestVariablesThatWereLeftOutAreLearned(t *testing.T) {
	l, password, inURL := newLab(t), "Harbour."+word(), word()
	l.Variables = map[string]string{"BILLING_PASSWORD": password, "DATABASE_URL": "postgres://app:" + inURL + "@db.example.com/app"}
	l.Start()
	if got := []bool{l.knows(password), l.knows(inURL), l.knows("db.example.com")}; !slices.Equal(got, []bool{true, true, false}) {
		t.Errorf("of the two passwords and the host it knows %v, want the passwords", got)
	}
}
