package learned

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/hcl"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"agentctl/broker/dotenv"
	"agentctl/broker/scan"
	"agentctl/broker/userfs"
)

// A parser returns the names and values of a file.
type parser func(text string) []scan.Setting

// formats lists the files that hold secrets, by patterns in lower case. The first that matches counts.
var formats = []struct {
	names []string
	parse parser
}{
	{
		strings.Fields("*example* *sample* *template* *.tpl *.dist *.defaults *schema* *.pub *.md .git*ignore .gitkeep"), nil,
	},
	{strings.Fields("*.tfstate *.tfstate.* *.tfvars.json .dockercfg"), tree(decodeState, userfs.MaxRead)},
	{strings.Fields("*.tfvars *.pkrvars.hcl .terraformrc"), tree(decodeHCL, 16<<10)},
	{strings.Fields("kubeconfig *.kubeconfig"), tree(decodeYAML, maxTree)},
	{
		withStems(".json", "auth", "token", "*service?account*", "*adminsdk*", "*postman_environment", "*.env", "*mcp"),
		tree(decodeJSON, maxTree),
	},
	{withStems(".y*ml", "database", "application*", "values*", "*env", "vault"), tree(decodeYAML, maxTree)},
	{withStems(".toml"), tree(decodeTOML, maxTree)},
	{strings.Fields(`.env .env.* .env-* .env_* *.env .envrc* .dev.vars* .flaskenv .secrets *secret*.sh *env.sh *.properties *.ini
		*.cnf .smbcred* .npmrc .pypirc .s3cfg .boto credentials *pg_service.conf rclone.conf *secret*.xcconfig`), assignments},
	{strings.Fields("*pgpass pgpass.conf"), pgpass},
	{strings.Fields(".netrc _netrc .authinfo .msmtprc .fetchmailrc"), netrc},
	{strings.Fields("userlist.txt"), column(1, " \t")},
	{strings.Fields("*ap-secrets"), column(2, " \t")},
	{strings.Fields("rsync*.secrets *passwd-s3fs"), column(1, ":")},
	{strings.Fields(`*.key *.pem *.p8 *.ppk id_rsa id_ecdsa id_ed25519 *.token *.secret *.pass *vault?pass* *password*.txt
		*secret*.txt *token.txt *key.txt *pass.txt *.pw *.pwd *.password .token *_token *-token *_password *-password *keyfile
		.erlang.cookie`), keyFile},
	{strings.Fields(`.git-credentials wp-config.php *local.php local_settings.py *secrets.* settings.xml cookies.txt
		*accesskeys*.csv *credentials*.csv *password*.csv`), func(string) []scan.Setting { return nil }},
}

// withStems returns the patterns for files with that ending: the usual ones, and those of further stems.
func withStems(ending string, stems ...string) (patterns []string) {
	usual := []string{"*secret*", "*credential*", "*passwords", "*local", "*local.*", "*override", "config", "*settings*"}
	for _, stem := range slices.Concat(usual, stems) {
		patterns = append(patterns, stem+ending)
	}
	return patterns
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		// Most names fail at the last letter, and an index has very many.
		if last := pattern[len(pattern)-1]; last != '*' && !strings.HasSuffix(name, string(last)) {
			return false
		}
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// formatOf returns the parser for a file that may hold secrets, and otherwise nil.
func formatOf(file string) parser {
	dir, name := path.Split(strings.ToLower(file))
	for _, format := range formats {
		if matchesAny(format.names, name) {
			return format.parse
		}
	}
	if strings.HasSuffix(dir, "secrets/") && (path.Ext(name) == "" || path.Ext(name) == ".txt") {
		return keyFile // as Docker Compose has them
	}
	return nil
}

// settingsOf returns what a file's parser finds, and the text itself, in which the
// scanner finds values as they are written, and those in comments.
func settingsOf(data []byte, parse parser) []scan.Setting {
	text := dotenv.Text(data)
	settings, size := append([]scan.Setting{{Value: text}}, parse(text)...), 0
	return slices.DeleteFunc(settings, func(s scan.Setting) bool {
		size += len(s.Value)
		return size > maxExpanded
	})
}

const (
	maxTree = 64 << 10
	// maxExpanded bounds what a file's variables and aliases can make of it.
	maxExpanded = 4 * userfs.MaxRead
)

func assignments(text string) (settings []scan.Setting) {
	size := 0
	for a, err := range dotenv.All(text) {
		size += len(a.Value)
		if size > maxExpanded {
			break
		}
		if err == nil {
			settings = append(settings, scan.Setting{Name: a.Name, Value: a.Value})
		} else if a.Name != "" { // a program that is less strict takes it as it stands
			settings = append(settings, scan.Setting{Name: a.Name, Value: strings.Trim(a.Written, `"'`)})
		}
	}
	return settings
}

// pgpass reads host:port:database:user:password, in which a backslash escapes a colon.
func pgpass(text string) (settings []scan.Setting) {
	for line := range strings.Lines(strings.NewReplacer(`\\`, `\`, `\:`, "\x00").Replace(text)) {
		if fields := strings.SplitN(line, ":", 5); len(fields) == 5 {
			for _, colon := range []string{":", `\:`} {
				settings = append(settings, scan.Setting{Name: "password", Value: strings.ReplaceAll(fields[4], "\x00", colon)})
			}
		}
	}
	return settings
}

func netrc(text string) (settings []scan.Setting) {
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if words[i-1] == "password" {
			settings = append(settings, scan.Setting{Name: "password", Value: strings.Trim(words[i], `"`)})
		}
	}
	return settings
}

// column returns the parser for lines whose n'th field, counted from 0, is a password.
func column(n int, separators string) parser {
	return func(text string) (settings []scan.Setting) {
		for line := range strings.Lines(text) {
			fields := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(separators+"\r\n", r) })
			if len(fields) > n && line[0] != '#' && line[0] != ';' {
				settings = append(settings, scan.Setting{Name: "password", Value: strings.Trim(fields[n], `"`)})
			}
		}
		return settings
	}
}

// keyFile reads a file that is one secret. One of several lines is left to the scanner.
func keyFile(text string) []scan.Setting {
	if !utf8.ValidString(text) {
		return nil
	}
	return []scan.Setting{{Name: "secret", Value: text}}
}

// tree returns the parser for a format of nested maps and lists. A file that is
// half edited is read line by line. So is one of more than limit bytes: a run can
// write these files, and some of the libraries put no bound on nesting.
func tree(decode func(text string, into *any) error, limit int) parser {
	return func(text string) []scan.Setting {
		var root any
		if len(text) > limit || decode(text, &root) != nil {
			return assignments(text)
		}
		return flatten(nil, "", root)
	}
}

func decodeJSON(text string, into *any) error {
	plain, err := hujson.Standardize([]byte(text))
	return cmp.Or(err, json.Unmarshal(plain, into))
}

func decodeState(text string, into *any) error { return json.Unmarshal([]byte(text), into) }
func decodeHCL(text string, into *any) error   { return hcl.Decode(into, text) }
func decodeTOML(text string, into *any) error  { return toml.Unmarshal([]byte(text), into) }

func decodeYAML(text string, into *any) error {
	var documents []any
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			*into = documents
			return nil
		} else if err != nil {
			return err
		}
		documents = append(documents, document)
	}
}

// flatten appends the values below node, each under the name that says most about it.
func flatten(settings []scan.Setting, name string, node any) []scan.Setting {
	switch node := node.(type) {
	case string:
		settings = append(settings, scan.Setting{Name: name, Value: node})
	case int, int64:
		settings = append(settings, scan.Setting{Name: name, Value: fmt.Sprint(node)})
	case []any:
		for _, element := range node {
			settings = flatten(settings, name, element)
		}
	case []map[string]any: // HCL's blocks
		for _, element := range node {
			settings = flatten(settings, name, element)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			settings = flatten(settings, memberName(node, name, key), node[key])
		}
		settings = append(settings, marked(node)...)
	}
	return settings
}

// memberName returns the name for a member of a record, which is itself called name.
func memberName(record map[string]any, name, key string) string {
	label := cmp.Or(stringOf(record["name"]), stringOf(record["key"]), name)
	switch {
	case key == "value" && (record["sensitive"] == true || record["type"] == "secret"):
		return "secret"
	case key == "value", key == "default":
		return label
	case name == "passwords":
		return "password"
	}
	return key
}

func stringOf(node any) string {
	s, _ := node.(string)
	return s
}

// marked returns what Terraform's state lists as sensitive, and what a Kubernetes Secret holds in base64.
func marked(record map[string]any) (settings []scan.Setting) {
	attributes, _ := record["attributes"].(map[string]any)
	for _, step := range flatten(nil, "", record["sensitive_attributes"]) {
		settings = append(settings, scan.Setting{Name: "secret", Value: stringOf(attributes[step.Value])})
	}
	if record["kind"] == "Secret" {
		for _, item := range flatten(nil, "", record["data"]) {
			plain, _ := base64.StdEncoding.DecodeString(item.Value)
			settings = append(settings, scan.Setting{Name: item.Name, Value: string(plain)})
		}
	}
	return settings
}
