package taskrun

import (
	"path/filepath"
	"slices"
	"strings"
)

// An interpreter takes a script as its first operand.
type interpreter struct {
	names string
	// inline options give the program some other way than as a file or on
	// standard input. As one letter, they may end a cluster such as -ec.
	inline string
	// valued options take the next word.
	valued string
	shell  bool
}

var interpreters = []interpreter{
	{"sh bash dash ash ksh zsh", "-c", "-o +o -O +O --rcfile --init-file", true},
	{"python pypy", "-c -m", "-W -X --check-hash-based-pycs", false},
	{
		"node nodejs", "-e -p --eval --print --run",
		"-r --require --import --loader --experimental-loader -C --conditions --env-file", false,
	},
	{"ruby", "-e", "-r -I -C -E", false},
	{"perl", "-e -E", "-I -M -m", false},
	{"php", "-r", "-d -c", false},
}

// loads names the files, in the working directory or the nearest one above that
// has the first of them, that decide what a program does.
var loads = []struct{ names, files string }{
	{"git gh glab", ".git/config"},
	{"npm npx pnpm yarn", "package.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs"},
	{"make gmake", "Makefile GNUmakefile makefile"},
	{"just", "justfile"},
	{"cargo", "Cargo.toml build.rs .cargo/config.toml .cargo/config"},
	{"uv poetry", "pyproject.toml"},
}

// configOptions are the options whose value is a file of further options.
var configOptions = []string{"-K", "--config", "-f", "--file", "--makefile", "--env-file", "--rcfile"}

const scriptExtensions = ".sh .bash .zsh .py .js .mjs .cjs .ts .mts .rb .pl .php .go"

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// programName drops the directory and any version: /usr/bin/python3.12 is python.
func programName(path string) string { return strings.TrimRight(filepath.Base(path), "0123456789.") }

func interpreterOf(paths ...string) *interpreter {
	for _, path := range paths {
		if i := slices.IndexFunc(interpreters, func(in interpreter) bool {
			return listed(in.names, programName(path))
		}); i >= 0 {
			return &interpreters[i]
		}
	}
	return nil
}

// script returns the index of the script among an interpreter's arguments, or
// -1. In that case stdin says whether the program would be read from there.
func (in *interpreter) script(args []string) (index int, stdin bool) {
	for i := 0; i < len(args); i++ {
		arg := args[i]
		option, _, _ := strings.Cut(arg, "=")
		isOption := strings.HasPrefix(arg, "-") || (in.shell && strings.HasPrefix(arg, "+"))
		cluster := isOption && len(arg) > 1 && arg[1] != '-'
		switch {
		case arg == "-":
			return -1, true
		case in.shell && cluster && strings.Contains(arg, "s"): // as in sh -es
			return -1, true
		case arg == "--" && i+1 < len(args):
			return i + 1, false
		case !isOption:
			return i, false
		case listed(in.inline, option) || arg == "--version":
			return -1, false
		case listed(in.valued, arg):
			i++
		case cluster && listed(in.valued, arg[:2]): // its value is attached
		case cluster && (listed(in.inline, arg[:2]) || listed(in.inline, "-"+arg[len(arg)-1:])):
			return -1, false
		case in.shell && cluster && strings.Contains(arg, "c"): // as in sh -ce
			return -1, false
		case cluster && in.shell && strings.HasSuffix(arg, "o"): // -euo pipefail
			i++
		}
	}
	return -1, true
}
