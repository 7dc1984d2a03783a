package harness

import (
	"path"
	"slices"
	"strings"
)

// Detect returns the harness that a command line starts, or nil.
func Detect(command []string) *Harness {
	for _, h := range All() {
		if h.Position(command) >= 0 {
			return h
		}
	}
	return nil
}

// starters are the words that lead up to the program that they start, each with its flags that take the next word.
var starters = map[string][]string{
	"env":  {"-u", "--unset", "-C", "--chdir"},
	"nice": {"-n"}, "nohup": nil,
	"node": {"-r", "--require", "--import"}, "bun": nil,
	"npx": {"-p", "--package"}, "bunx": {"-p", "--package"}, "pnpx": nil,
	"npm exec": {"--package"}, "pnpm dlx": nil, "pnpm exec": nil, "yarn dlx": {"-p", "--package"}, "bun x": nil,
}

// Position is the index of the word that names h in command, or -1.
func (h *Harness) Position(command []string) int {
	var valued []string
	for i := 0; i < len(command); i++ {
		word := command[i]
		single, isSingle := starters[path.Base(word)]
		pair, isPair := starters[path.Base(word)+" "+strings.Join(command[i+1:min(i+2, len(command))], "")]
		switch {
		case slices.Contains(valued, word):
			i++
		case i > 0 && (strings.HasPrefix(word, "-") || IsAssignment(word)):
		case h.isProgram(word), i > 0 && (word == h.Package || strings.HasPrefix(word, h.Package+"@")):
			return i
		case isPair:
			valued = pair
			i++
		case isSingle:
			valued = single
		default:
			return -1
		}
	}
	return -1
}

// IsAssignment reports whether a word of env's sets a variable.
func IsAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && !strings.ContainsAny(name, "/-")
}

// isProgram reports whether a word is the harness's command, or the file to which that leads.
func (h *Harness) isProgram(word string) bool {
	elements := strings.Split(path.Clean(word), "/")
	return path.Base(word) == h.Command || slices.ContainsFunc(h.Programs, func(pattern string) bool {
		tail := elements[max(0, len(elements)-1-strings.Count(pattern, "/")):]
		matched, _ := path.Match(pattern, path.Join(tail...))
		return matched
	})
}
