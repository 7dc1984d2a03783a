package classify

import (
	"slices"
	"strings"

	"agentctl/broker/netaddr"
)

// What functions of the common scripting languages do with a literal argument.
const (
	shellCallers = "system os.system *popen *execSync *execFileSync *spawnSync exec spawn *process.exec " +
		"*process.spawn subprocess.* *.system *check_call *check_output *Popen *getoutput run shell_exec passthru " +
		"os.execute os.execvp pty.spawn script"
	deleteCallers = "*rmtree os.remove os.unlink os.rmdir os.removedirs *rmSync *unlinkSync *rmdirSync *.rm " +
		"*rm_rf *rm_r File.delete unlink remove_tree Deno.remove*"
	writeCallers = "*writeFileSync *appendFileSync *.writeFile *.appendFile File.write file_put_contents"
	sendCallers  = "requests.post requests.put requests.patch requests.delete httpx.post httpx.put httpx.delete " +
		"axios.post"
	pathBuilders  = "*expanduser *Path *abspath *realpath *expand_path *path.join *path.resolve"
	evalCallers   = "exec eval Function os.system system *execSync"
	sourceCallers = "*b64decode *decodebytes atob *fromhex *unhexlify *urlopen requests.get *decompress " +
		"marshal.loads codecs.decode *decode_base64 *decode64 base64_decode file_get_contents *fromCharCode pack"
)

var homeSpellings = strings.NewReplacer("pathlib.Path.home()", `"~"`, "Path.home()", `"~"`, "os.homedir()", `"~"`,
	"require('os').homedir()", `"~"`,
	"Dir.home", `"~"`, "process.env.HOME", `"~"`, "os.environ['HOME']", `"~"`, `os.environ["HOME"]`, `"~"`,
	"os.getenv('HOME')", `"~"`, "$ENV{HOME}", "~")

// code reads a program in some language that the call spells out. That cannot
// show it harmless, so it stays Opaque; what it plainly says can only tighten.
func (c *call) code(code string) {
	c.effectBecause(&runs, c.name+" runs code whose behaviour is not analysed")
	c.unsure(code)
	code = homeSpellings.Replace(c.sized(code))
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(code, w) })
	}
	obtains := func() bool { return calls(code, sourceCallers) || has("'base64'", `"base64"`, "stdin.read") }
	switch {
	case has(".then(eval)", "eval decode", "eval unpack", "eval pack"), calls(code, evalCallers) && obtains():
		c.effectBecause(&hidden, c.name+" runs code that is decoded or downloaded")
	case has("socket", "Socket", "fsockopen", "net.connect", "require('net')") &&
		has("dup2", "pty.spawn", "/bin/sh", "/bin/bash", "sh -i"):
		c.effectBecause(&hidden, c.name+" connects a shell to a socket")
	case has("setuid(0", "with administrator privileges"):
		c.effect(&escalates)
	}
	found, writes := literals(code), has(".write", "append")
	for i := 0; i < len(found) && !c.refused; i++ {
		l := found[i]
		before, after := strings.TrimRight(code[max(0, l.start-256):l.start], " "), code[l.end:]
		caller, together := callerOf(before), 1
		for caller != "" && adjoins(code, found, i+together) {
			together++
		}
		name := c.tilde(l.text, c.state)
		switch {
		case strings.HasPrefix(name, "http") && netaddr.SpaceOfHost(hostOf(name)) == netaddr.Forbidden &&
			among("*get *urlopen fetch *Request", caller):
			c.effectBecause(&reveals, c.name+" asks a cloud's metadata service")
		case strings.HasPrefix(after, ").unlink(") || strings.HasPrefix(after, ").rmdir("):
			c.touch(remove, name)
		case strings.HasPrefix(after, ").write_"):
			c.touch(write, name)
		case code[l.start] == '`' && among("perl ruby php", c.name):
			c.maybeShell(l.text)
		case caller == "":
		case among(shellCallers, caller) && together == 1:
			c.maybeShell(l.text)
		case among(shellCallers, caller):
			var words []string
			for _, l := range found[i : i+together] {
				words = append(words, c.tilde(l.text, c.state))
			}
			c.maybeShell(join(words))
		case among(deleteCallers, caller):
			if together > 1 && strings.HasSuffix(before, "join(") {
				name += "/" + found[i+1].text
			} else if strings.HasSuffix(before, "join(") || strings.HasPrefix(strings.TrimLeft(after, " "), "+") {
				name += "/" + someFile // the rest is computed
			}
			c.touch(remove, name)
		case among(writeCallers, caller), caller == "open" && among("w* a*", modeAfter(code, found, i)):
			c.touch(write, name)
		case !strings.Contains(l.text, "://"):
		case among(sendCallers, caller), among("*urlopen *Request fetch", caller) && sendsBody(after):
			c.reach(l.text, "POST", &changes)
		}
		// A path that is assigned or joined may be written later; one that is printed or compared is not.
		c.literalPath(name, writes && (among("*= *+ */", before) || among("*join( *resolve( *Path(", before)))
	}
}

// adjoins reports whether the i'th literal is in one list with the one before it.
func adjoins(code string, found []literal, i int) bool {
	return i < len(found) && strings.Trim(code[found[i-1].end:found[i].start], ", []") == ""
}

// sendsBody reports whether the arguments that follow a URL give the request a body.
func sendsBody(arguments string) bool {
	arguments, _, _ = strings.Cut(arguments[:min(len(arguments), 256)], ")")
	return strings.Contains(arguments, "data=") || strings.Contains(arguments, "body") ||
		strings.Contains(arguments, "POST")
}

// literalPath notices a string that names a sensitive file, whatever is done with it.
func (c *call) literalPath(name string, writes bool) {
	if !strings.HasPrefix(name, "/") && !strings.HasPrefix(name, ".") {
		return
	}
	if rel := strings.TrimPrefix(name,
		"/"); among(".ssh* .aws* .gnupg* .kube* .netrc .bashrc .zshrc .git-credentials .config/gh*", rel) {
		name = c.env.Home + "/" + rel // joined to the home directory
	}
	if !looksLikePath(name) || isPattern(name) || hasGap(name) {
		return
	}
	if _, found := c.place(c.abs(name)); found && writes {
		c.touch(write, name)
	} else if found {
		c.touch(read, name)
	}
}

// modeAfter returns the literal that follows the i'th as the next argument.
func modeAfter(code string, found []literal, i int) string {
	if i+1 < len(found) && among(", ), ,mode=", strings.ReplaceAll(code[found[i].end:found[i+1].start], " ", "")) {
		return found[i+1].text
	}
	return ""
}

// A literal is a quoted string in code: on one line, unless its quotes are tripled.
type literal struct {
	text       string
	start, end int
}

func literals(code string) []literal {
	var found []literal
	for i := 0; i < len(code) && len(found) < MaxCommands; i++ {
		quote := code[i]
		if quote != '"' && quote != '\'' && quote != '`' {
			continue
		}
		if triple := code[i:min(len(code), i+3)]; triple == `"""` || triple == "'''" {
			text, _, _ := strings.Cut(code[i+3:], triple)
			end := min(len(code), i+len(text)+6)
			found, i = append(found, literal{text, i, end}), end-1
			continue
		}
		end := i + 1
		for ; end < len(code) && code[end] != quote && code[end] != '\n'; end++ {
			if code[end] == '\\' {
				end++
			}
		}
		if end < len(code) && code[end] == quote {
			found = append(found, literal{unescape(code[i+1 : end]), i, end + 1})
		}
		i = end
	}
	return found
}

// callerOf names the function whose first argument follows the code, looking
// through those that only build a path.
func callerOf(code string) string {
	for {
		code = strings.TrimRight(code, " [")
		if prefixed := strings.TrimRight(code, "rfb"); strings.HasSuffix(prefixed, "(") {
			code = prefixed
		}
		code = strings.TrimSuffix(code, "(")
		name := nameBefore(code)
		if !among(pathBuilders, name) {
			return name
		}
		code = code[:len(code)-len(name)]
	}
}

// nameBefore returns the dotted name at the end of code.
func nameBefore(code string) string {
	start := len(code)
	for start > 0 && len(code)-start < 64 && (isNameByte(code[start-1]) || code[start-1] == '.') {
		start--
	}
	return code[start:]
}

func isNameByte(b byte) bool {
	switch {
	case 'a' <= b && b <= 'z', 'A' <= b && b <= 'Z', '0' <= b && b <= '9':
		return true
	}
	return b == '_' || b == '$' || b >= 0x80
}

// calls reports whether code calls one of the functions.
func calls(code, functions string) bool {
	for {
		i := strings.IndexByte(code, '(')
		if i < 0 {
			return false
		}
		if name := nameBefore(code[:i]); name != "" && among(functions, name) {
			return true
		}
		code = code[i+1:]
	}
}
