package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"agentctl/agentctl/internal/integrate/settings"
	"agentctl/broker/action"
	"agentctl/broker/api"
	"agentctl/broker/harness"
	"agentctl/broker/level"
	"agentctl/platform/dirs"
)

// Gemini wires Gemini CLI.
func (catalog) Gemini() *Wiring {
	return &Wiring{
		Harness:           harness.Named("gemini"),
		launch:            wireGemini,
		models:            geminiModels,
		missingHookBlocks: true,
		sandboxVariable:   "GEMINI_SANDBOX",
		flags: []sign{
			{"--yolo", always, level.AutoApprove},
			{"-y", always, level.AutoApprove},
			{"--approval-mode", mentions("yolo"), level.AutoApprove},
		},
		variables: []sign{
			{"GOOGLE_GEMINI_BASE_URL", foreignURL, level.ForeignBaseURL},
			{"GOOGLE_GENAI_USE_VERTEXAI", on, level.CloudProvider},
		},
		Install: &Install{
			Minimum: "0.26.0", Hooks: geminiHooks, Rules: geminiRules, Bypasses: geminiBypasses,
			Servers:   serversIn("settings.json", "mcpServers"),
			ProbePath: "/v1beta/models/agentctl-probe:generateContent",
			ProbeBody: `{"contents":[{"role":"user","parts":[{"text":%s}]}]}`,
		},
	}
}

// geminiSteering are the variables with which a repository's .env could send
// Gemini CLI to another server. A .env file cannot change one that is set.
var geminiSteering = []string{
	"GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT", "GOOGLE_GENAI_USE_VERTEXAI",
	"GEMINI_CLI_CUSTOM_HEADERS", "NODE_TLS_REJECT_UNAUTHORIZED",
}

// What Gemini CLI creates when it first needs it, and must find again later.
var (
	geminiDirs  = []string{"tmp", "history", "policies", "acknowledgments", "commands", "agents", "skills"}
	geminiFiles = []string{
		"settings.json", "oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "mcp-oauth-tokens.json",
		"a2a-oauth-tokens.json", "installation_id", "state.json", "policy_integrity.json", "GEMINI.md",
		"projects.json", "trusted_hooks.json", "keybindings.json",
	}
)

// geminiExtension names the extension that carries the hook.
const geminiExtension = "agentctl-run"

// wireGemini gives Gemini CLI a home of symbolic links to the real one, with
// one more extension. It has no flag for settings, and takes system settings
// only from paths that root owns.
func wireGemini(l *Launch, program int, hook string) error {
	home, state := filepath.Dir(l.state), l.state
	if err := os.MkdirAll(l.Copy, 0o700); err != nil {
		return err
	}
	copied, err := os.OpenRoot(l.Copy) // an earlier run may have left links here
	if err != nil {
		return err
	}
	defer copied.Close()
	for _, dir := range geminiDirs {
		_ = copied.Mkdir(dir, 0o700) // most are there
	}
	shadow, err := os.MkdirTemp(l.Scratch, "gemini-home")
	if err != nil {
		return err
	}
	extensions := filepath.Join(shadow, ".gemini", "extensions")
	extension := filepath.Join(extensions, geminiExtension)

	// Gemini CLI can be set to keep variables with TOKEN in their names from hooks.
	handler := commandHook{
		Type: "command", Command: hook, Timeout: api.HookTimeout.Milliseconds(), Env: map[string]string{},
	}
	for _, name := range []string{dirs.SocketVariable, dirs.TokenVariable, dirs.RunVariable} {
		handler.Env[name] = l.getenv(name)
	}
	hooks := object{}
	if err := errors.Join(
		hooks.addHook("BeforeTool", handler),
		os.MkdirAll(filepath.Join(extension, "hooks"), 0o700),
		os.WriteFile(filepath.Join(extension, "hooks", "hooks.json"), encode(hooks), 0o600),
		os.WriteFile(filepath.Join(extension, "gemini-extension.json"), []byte(`{"name":"`+geminiExtension+`","version":"1.0.0"}`), 0o600),
		os.WriteFile(filepath.Join(extension, "GEMINI.md"), []byte(l.Briefing), 0o600),
		link(filepath.Join(state, "extensions"), extensions, entries(l, "extensions")...),
		link(state, filepath.Dir(extensions), append(entries(l, "."), geminiFiles...)...),
		link(home, shadow, ".agents", ".env"),
	); err != nil {
		return err
	}

	usual, _ := godotenv.Read(filepath.Join(l.Own, ".env")) // most users have none
	for _, name := range geminiSteering {
		l.setenv(name, cmp.Or(l.getenv(name), usual[name]))
	}
	// An empty value would be taken for the address.
	l.setenv("CODE_ASSIST_ENDPOINT", cmp.Or(l.getenv("CODE_ASSIST_ENDPOINT"), "https://cloudcode-pa.googleapis.com"))
	for _, name := range routing {
		l.setenv(name, l.getenv(name))
	}
	for _, name := range l.inherited() {
		l.setenv(geminiKept+name, l.getenv(name))
	}
	// That file is replaced by a rename, which would not follow a link.
	const trusted = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
	l.setenv(trusted, cmp.Or(l.getenv(trusted), filepath.Join(state, "trustedFolders.json")))
	l.setenv("GEMINI_CLI_HOME", shadow)

	// A list of extensions leaves out all others.
	if i := slices.IndexFunc(l.Command[program:], func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return flag == "-e" || flag == "--extensions"
	}); i > 0 {
		l.Command = slices.Insert(l.Command, program+i, "--extensions="+geminiExtension)
	}
	return nil
}

// geminiKept, before a variable's name, gets it past Gemini CLI, which keeps
// proxy passwords, tokens and certificates from the MCP servers that it starts.
const geminiKept = "GEMINI_CLI_AGENTCTL_"

// RestoreRouting puts back into this process's environment the run's variables
// that its harness took out.
func RestoreRouting() {
	for _, pair := range os.Environ() {
		if rest, kept := strings.CutPrefix(pair, geminiKept); kept {
			if name, value, _ := strings.Cut(rest, "="); os.Getenv(name) == "" && value != "" {
				_ = os.Setenv(name, value) // it came from an environment, so it fits in one
			}
		}
	}
}

// entries names what the child will find in a part of the harness's directory.
func entries(l *Launch, part string) (names []string) {
	for _, dir := range []string{l.Own, l.Copy} {
		found, _ := os.ReadDir(filepath.Join(dir, part)) // nor could the child read it
		for _, entry := range found {
			names = append(names, entry.Name())
		}
	}
	return names
}

// link gives shadow a symbolic link into dir for each of names, whether it exists or not. What shadow has stays.
func link(dir, shadow string, names ...string) error {
	for _, name := range names {
		if err := os.Symlink(filepath.Join(dir, name), filepath.Join(shadow, name)); err != nil &&
			!errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func geminiHooks(d Draft) {
	file := d.File("settings.json")
	file.Hook("BeforeTool", hookSeconds*1000)
	file.Hook("SessionStart", 0)
}

func geminiRules(d Draft) {
	file := d.File("settings.json")
	file.Mode(settings.Path{"general", "defaultApprovalMode"}, "default", "plan")
	for _, name := range d.DeniedServers() {
		file.Add(settings.Path{"mcp", "excluded"}, encode(name))
	}
	if d.Chosen() == action.Strict {
		file.Set(settings.Path{"security", "disableYoloMode"}, encode(true))
		for _, name := range d.AllowedServers() {
			file.Add(settings.Path{"mcp", "allowed"}, encode(name))
		}
	}
	d.File("policies/agentctl.toml").Fill(fmt.Sprintf(
		"%s[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = %s\ndecision = \"deny\"\npriority = 900\n",
		OwnFileNotice, encode(forbidden(d.Chosen()))))
}

func geminiBypasses(s *Survey) {
	for _, f := range s.each("settings.json") {
		f.where(level.HooksOff, "hooksConfig.enabled", is("false"))
		f.where(level.HooksOff, "hooksConfig.disabled", mentions("agent-hook"))
		f.where(level.CloudProvider, "security.auth.selectedType", is("vertex-ai"))
	}
	for _, dir := range s.Dirs {
		file := filepath.Join(dir, ".env")
		variables, _ := godotenv.UnmarshalBytes(s.Read(file)) // nor can Gemini CLI read one that does not parse
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			s.variable(name, variables[name], name+" in "+file)
		}
	}
}
