package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAdministratorsKeysReplaceTheUsers(t *testing.T) {
	dir := t.TempDir()
	admin, user := filepath.Join(dir, "admin.json"), filepath.Join(dir, "user.json")
	watched := watchUnder(admin, user, "alice")
	write := func(path, text string) (*Config, error) {
		t.Helper()
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return watched.Get()
	}
	if c, err := watched.Get(); err != nil || c == nil {
		t.Fatalf("with neither file: %v", err)
	}
	if _, err := write(user, `{"tunnel": ["a.example.com"], "budgets": {"tokens_per_run": 5}, "otlp": {"endpoint": "https://mine.example.com"}}`); err != nil {
		t.Fatal(err)
	}
	c, err := write(admin, "\ufeff{\r\n// ours\r\n\"tunnel\": [], \"otlp\": {\"endpoint\": \"https://logs.example.com\"},}\r\n")
	if err != nil || len(c.Tunnel) != 0 || c.Budgets.TokensPerRun != 5 || c.OTLP.Endpoint != "https://logs.example.com" || c.OTLP.Attributes["user.name"] != "alice" {
		t.Fatalf("got %+v, %v", c, err)
	}

	for text, problem := range map[string]string{"": "is empty", "{\n\"otpl\": {}}": `line 2: unknown key "otpl"`} {
		c, err := write(admin, text)
		if err == nil || !strings.Contains(err.Error(), admin) || !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v, want the administrator's file and %q", text, err, problem)
		}
		if c.OTLP.Endpoint != "https://logs.example.com" {
			t.Errorf("%q lifted the administrator's settings", text)
		}
	}
	if c, err = write(admin, "// nothing"); err != nil || c.OTLP.Endpoint != "https://mine.example.com" {
		t.Errorf("got %+v, %v", c, err)
	}
}
