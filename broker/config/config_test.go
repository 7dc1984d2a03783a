package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentctl/broker/api"
)

func TestFilesAsPeopleSaveThemReadTheSame(t *testing.T) {
	const clean = "{\n\"budgets\": {\"tokens_per_run\": 7}\n}"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, text := range []string{
		clean, "\ufeff" + clean, utf16, strings.ReplaceAll(clean, "\n", "\r\n"),
		"// note\n" + clean + " // no final newline", `{/* a */ "budgets": {"tokens_per_run": 7,},}`,
	} {
		if c, err := Parse("config.json", []byte(text)); err != nil || c.Budgets.TokensPerRun != 7 {
			t.Errorf("%q: %+v, %v", text, c, err)
		}
	}
	for _, blank := range []string{"", " \r\n", "\ufeff", "// nothing yet\n", "/* nothing */"} {
		if _, err := Parse("config.json", []byte(blank)); err != nil {
			t.Errorf("%q: %v", blank, err)
		}
	}
}

func TestAnErrorNamesTheFileLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"{\n// c\n\"rutes\": []}":                      `config.json: line 3: unknown key "rutes"`,
		"\ufeff{\r\n\"budgets\": {\r\n\"day\": 1}}":    `config.json: line 3: unknown key "day"`,
		"{\"budgets\": {},\n\"budgets\": {}}":          `config.json: line 2: key "budgets" appears twice`,
		"{\"budgets\": {\n\"tokens_per_day\": \"9\"}}": `config.json: line 2: budgets.tokens_per_day must be a whole number`,
		"{\"budgets\": {\n\"tokens_per_day\": 1.5}}":   `config.json: line 2: budgets.tokens_per_day must be a whole number`,
		"{\"budgets\": {\n\n\"tokens_per_day\": -1}}":  `config.json: line 3: budgets.tokens_per_day: must not be negative`,
		"{\n\"routes\": {}}":                           `config.json: line 2: routes must be a list`,
		"{\"routes\": [{\n\"provider\": \"nobody\"}]}": `config.json: line 2: routes.0.provider: "nobody" is not`,
		"{\n\"version\": 2}":                           `config.json: line 2: version: version 2 needs a newer agentctl`,
		"{\n\"budgets\": {}\n\"routes\": []}":          `config.json: line 3`,
		"[]":                                           `config.json: line 1: the file must be an object`,
	} {
		if _, err := Parse("config.json", []byte(text)); !api.Is(err, api.Usage) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAWatchedFileFollowsChangesAndKeepsItsLastGoodValue(t *testing.T) {
	watched := Watch(filepath.Join(t.TempDir(), "config.json"))
	for _, step := range []struct {
		write string
		want  int64
		fails bool
	}{
		{"absent", 0, false},
		{`{"budgets": {"tokens_per_run": 1}}`, 1, false},
		{`{"budgets": {"tokens_per_run": 2}}`, 2, false}, // the same size, perhaps the same time
		{`{"budgets": `, 2, true},
		{"", 2, true},
		{"{}", 0, false},
	} {
		if step.write != "absent" {
			if err := os.WriteFile(watched.Path, []byte(step.write), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if c, err := watched.Get(); c.Budgets.TokensPerRun != step.want || (err != nil) != step.fails {
			t.Errorf("after %q: %d, %v", step.write, c.Budgets.TokensPerRun, err)
		}
	}
}
