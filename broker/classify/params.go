package classify

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"agentctl/broker/rawjson"
)

// Parameter names, in lower case and without separators.
const (
	commandKeys = "command cmd commands commandline shellcommand bash shell script"
	dirKeys     = "workdir cwd workingdirectory workingdir dirpath directory"
	pathKeys    = "*path *paths file files *filename targetfile dir directory folder root"
	fromKeys    = "source src from sourcepath oldpath"
	toKeys      = "destination dest dst to target destinationpath newpath"
	urlKeys     = "*url *urls *uri endpoint link href address"
	contentKeys = "content contents text filetext newstring oldstring newstr oldstr newtext oldtext newsource " +
		"inserttext edits diff patch data body"
	verbKeys    = "operation action type mode op"
	editorVerbs = "view create str_replace insert undo_edit"
)

// Words in a tool's name, or in its operation, that say what it does.
const (
	removeWords = "delete remove rm rmdir unlink destroy trash erase purge wipe drop"
	moveWords   = "move rename mv"
	writeWords  = "write create edit update append save replace insert patch put copy mkdir touch set"
	readWords   = "read view get cat open show load stat info head tail"
	treeWords   = "grep search zip archive upload"
	listWords   = "list ls glob tree find"
	remoteWords = "deploy publish push send post merge pay transfer terminate upload"
)

// A param is one member of a call's input.
type param struct {
	key   string
	value rawjson.Value
}

func paramsOf(object rawjson.Value) []param {
	var params []param
	for name, value := range object.Members() {
		key := strings.Map(func(r rune) rune {
			if r == '_' || r == '-' {
				return -1
			}
			return unicode.ToLower(r)
		}, name.Text())
		params = append(params, param{key, value})
	}
	return params
}

// texts returns a string, or the strings of an array.
func texts(v rawjson.Value) []string {
	if v.Kind() == rawjson.String {
		return []string{v.Text()}
	}
	var all []string
	for element := range v.Elements() {
		if element.Kind() == rawjson.String {
			all = append(all, element.Text())
		}
	}
	return all
}

func has(params []param, keys string) bool {
	return slices.ContainsFunc(params, func(p param) bool {
		return p.value.Kind() != rawjson.Null &&
			among(keys, p.key)
	})
}

// read reads the parameters of a call, and of the objects within it.
func (t *toolCall) read(input rawjson.Value) {
	t.object(input)
	for _, known := range harnessTools {
		if known.here && t.paths == 0 && among(known.names, t.name) {
			t.path(known.does, ".")
		}
	}
}

func (t *toolCall) object(input rawjson.Value) {
	for element := range input.Elements() {
		t.object(element)
	}
	if input.Kind() != rawjson.Object || !t.step() {
		return
	}
	params := slices.DeleteFunc(paramsOf(input), func(p param) bool {
		edits := p.key == "command" && among(editorVerbs, p.value.Text())
		verb := p.value.Kind() == rawjson.String && (edits || among(verbKeys, p.key))
		if verb {
			t.verbs = wordsOf(p.value.Text())
		}
		return verb || (t.name == "SlashCommand" && p.key == "command")
	})
	runsShell := has(params, commandKeys)
	for _, p := range params {
		if runsShell && among(dirKeys, p.key) && p.value.Text() != "" {
			t.state.dir, t.shown = t.abs(t.expandHome(p.value.Text())), false
		}
		if p.key == "env" || p.key == "environment" {
			for name, value := range p.value.Members() {
				t.variable(name.Text(), value.Text(), t.state)
				t.state, t.shown = t.state.export(name.Text(), value.Text()), false
			}
		}
	}
	for _, p := range params {
		if !t.step() || (runsShell && among(dirKeys+" env environment args description justification prefixrule",
			p.key)) {
			continue
		}
		t.param(p, params, input)
	}
}

func (t *toolCall) param(p param, params []param, input rawjson.Value) {
	switch kind := p.value.Kind(); {
	case kind == rawjson.Null || kind == rawjson.Bool || kind == rawjson.Number:
	case t.name == "apply_patch" && strings.HasPrefix(strings.TrimSpace(p.value.Text()), beginPatch):
		t.patch(p.value.Text()) // Codex's hook calls it a command
	case among(commandKeys, p.key):
		t.command(p, texts(input.Get("args")))
	case among("input patch", p.key) && strings.Contains(p.value.Text(), beginPatch):
		t.patch(p.value.Text())
	case among(contentKeys, p.key), t.internal && !among("filepath url", p.key):
	case p.key == "code" && strings.ContainsAny(p.value.Text(), "(\n") && t.name != "exec":
		t.stdin = p.value.Text()
		t.code(t.stdin)
	case kind == rawjson.Object:
		t.object(p.value)
	default:
		for _, text := range texts(p.value) {
			t.scalar(p.key, strings.TrimSpace(text), params)
		}
		if kind == rawjson.Array {
			t.object(p.value)
		}
	}
}

func (t *toolCall) command(p param, args []string) {
	lines := texts(p.value)
	switch {
	case p.value.Kind() == rawjson.Object:
		t.object(p.value)
		return
	case p.key == "shell" && !strings.Contains(p.value.Text(), " "): // which shell is to run cmd
		if t.commands[path.Base(p.value.Text())] == nil ||
			(strings.Contains(p.value.Text(), "/") && !isInstalled(p.value.Text())) {
			t.shown = false
			t.effect(&runs)
		}
		return
	case p.value.Kind() == rawjson.Array && p.key != "commands":
		lines = []string{join(lines)}
	}
	for _, line := range lines {
		if len(args) > 0 {
			line += " " + join(args)
		}
		t.lines, t.judged = append(t.lines, line), true
		if hasGap(line) {
			t.unsure(line)
		}
		t.script(line, t.state, "")
	}
}

// scalar reads a string that may be a path or a URL.
func (t *toolCall) scalar(key, text string, params []param) {
	absolute := (strings.HasPrefix(text, "/") || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, "../")) &&
		!strings.Contains(text, "\n")
	switch scheme, _, isURL := strings.Cut(text, "://"); {
	case text == "":
	case strings.EqualFold(text[:min(len(text), 5)], "file:") &&
		(strings.HasPrefix(text[5:], "/") || among(urlKeys, key)):
		t.paths++
		t.fileURL(text[5:], has(params, contentKeys) || t.says(removeWords+" "+writeWords))
	case isURL && !among("http https ws wss ftp", strings.ToLower(scheme)):
	case key == "url", isURL && among(urlKeys+" "+pathKeys, key):
		t.url(text, methodOf(params))
	case isURL && key != "pattern" && !strings.Contains(text, " "): // a URL by itself, under any other name
		t.url(text, methodOf(params))
	case isURL:
	case among(pathKeys, key) && !among("xpath jsonpath", key), key == "include" && t.name == "read_many_files",
		among(fromKeys+" "+toKeys, key) && (absolute || t.says(moveWords+" copy file")),
		key == "pattern" && absolute && t.access(key, params) == list:
		t.path(t.access(key, params), text)
	case absolute && key != "pattern" && key != "query":
		t.path(mention, text)
	}
}

func methodOf(params []param) string {
	for _, p := range params {
		if p.key == "method" {
			return p.value.Text()
		}
	}
	if has(params, "body data payload json form") {
		return "POST"
	}
	return "GET"
}

func (t *toolCall) url(address, method string) {
	t.plain, t.shown = address, false
	t.request(address, method)
	t.plain = ""
}

// access says what the tool does to a path. The parameters speak first, and a
// tool that gives no sign is taken to write.
func (t *toolCall) access(key string, params []param) role {
	for _, known := range harnessTools {
		if among(known.names, t.name) && !has(params, contentKeys) {
			return known.does
		}
	}
	switch {
	case t.says(removeWords):
		return remove
	case among(toKeys, key):
		return fill
	case t.says(moveWords):
		return move
	case among(fromKeys, key):
		return tree
	case has(params, contentKeys):
		return write
	case len(t.verbs) > 0 && among(readWords, t.verbs[0]):
		return read
	case t.says(writeWords):
		return write
	case t.says(treeWords):
		return tree
	case t.says(listWords):
		return list
	case t.says(readWords) || t.readOnly:
		return read
	}
	return write
}

func (t *toolCall) expandHome(name string) string {
	for _, spelling := range [...]string{"$HOME", "${HOME}"} {
		if rest, ok := strings.CutPrefix(name, spelling); ok {
			return t.env.Home + rest
		}
	}
	return t.tilde(name, t.state)
}

func (t *toolCall) path(kind role, name string) {
	t.paths++
	name = t.abs(t.expandHome(name))
	t.touch(kind, name)
	if strings.Contains(name, "/../") { // a harness may drop .. before it follows links
		t.touch(kind, path.Clean(name))
	}
}
