// Package taskrun is the user's side of a task: it asks for one, works out exactly
// what would run, and starts that in a sandbox of its own.
package taskrun

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentctl/broker/api"
	"agentctl/platform/sensitive"
)

// The limits of a pin.
const (
	MaxPinnedSize  = 1 << 30
	MaxPinnedFiles = 64
)

// ErrNotFound is a command that does not exist.
var ErrNotFound = errors.New("command not found")

// cleanVariables are all that a task inherits, from its launcher and never from
// an agent. PATH is also narrowed.
var cleanVariables = []string{"HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "XDG_CONFIG_HOME"}

// A pinner works out one pin.
type pinner struct {
	getenv func(string) string // the launcher's environment
	// writable lists the directories and files that an agent can change.
	writable []string
	// forAgent is set when the spec is an agent's.
	forAgent bool

	pin api.Pin
}

func (p *pinner) make(spec *api.TaskSpec) (_ api.Pin, err error) {
	if p.pin.Dir, err = filepath.EvalSymlinks(spec.Dir); err != nil {
		return api.Pin{}, fmt.Errorf("the working directory does not exist outside this run: %s", spec.Dir)
	}
	p.pin.Env = p.environment()
	if err := p.command(spec.Command); err != nil {
		return api.Pin{}, err
	}
	return p.pin, p.loaded(spec.Command)
}

func (p *pinner) environment() []string {
	path := slices.DeleteFunc(filepath.SplitList(p.getenv("PATH")), func(dir string) bool {
		resolved, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || p.exposed(dir) || p.exposed(resolved)
	})
	if len(path) == 0 { // an empty PATH means the working directory
		path = []string{"/usr/bin", "/bin"}
	}
	env := []string{"PATH=" + strings.Join(path, ":")}
	for _, name := range cleanVariables {
		if value := p.getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (p *pinner) exposed(path string) bool {
	return slices.ContainsFunc(p.writable, func(root string) bool {
		return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
	})
}

// abs is filepath.Abs for the task's directory. It leaves ".." to the kernel,
// which follows links first.
func (p *pinner) abs(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return p.pin.Dir + "/" + path
}

// find is exec.LookPath for the task's directory and the launcher's PATH.
func (p *pinner) find(name string) (string, error) {
	candidates := []string{p.abs(name)}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(p.getenv("PATH")) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range candidates {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w", name, ErrNotFound)
}

// command pins the executable and the scripts. It follows #! lines itself, so
// that the kernel never has to open a script or look for an interpreter.
func (p *pinner) command(command []string) error {
	const maxInterpreters = 4
	argv := slices.Clone(command)
	for range maxInterpreters + 1 {
		found, err := p.find(argv[0])
		if err != nil {
			return err
		}
		file, head, err := p.hash(found)
		if err != nil {
			return err
		}
		if !strings.Contains(argv[0], "/") {
			argv[0] = found
		}
		if in := interpreterOf(found, file.Path); in != nil {
			if err := p.operand(in, argv); err != nil {
				return err
			}
		}
		words, isScript := shebang(head)
		if !isScript {
			p.pin.Argv, p.pin.Executable = argv, file
			return nil
		}
		if len(words) == 0 {
			return fmt.Errorf("the #! line of %s is not one that can be pinned", file.Path)
		}
		p.pin.Scripts = append(p.pin.Scripts, file)
		for i := range p.pin.Scripts {
			p.pin.Scripts[i].Arg += len(words)
		}
		argv = append(words, argv...)
	}
	return fmt.Errorf("%s needs more than %d interpreters", command[0], maxInterpreters)
}

// operand pins the script that an interpreter is given.
func (p *pinner) operand(in *interpreter, argv []string) error {
	if len(p.pin.Scripts) > 0 {
		return nil // the interpreter came from that script's #! line
	}
	i, stdin := in.script(argv[1:])
	if stdin && p.forAgent {
		return fmt.Errorf("%s would read its program from standard input, which cannot be pinned; put it in a file",
			filepath.Base(argv[0]))
	}
	if i < 0 {
		return nil
	}
	script, _, err := p.hash(p.abs(argv[1+i]))
	script.Arg = 1 + i
	p.pin.Scripts = append(p.pin.Scripts, script)
	return err
}

// shebang returns the words that a script's first line puts before its name.
// env is looked through, so that the interpreter itself is pinned.
func shebang(head string) (words []string, isScript bool) {
	line, isScript := strings.CutPrefix(head, "#!")
	line, _, _ = strings.Cut(line, "\n")
	words = slices.DeleteFunc(strings.Fields(line), func(word string) bool { return word == "-" })
	if len(words) > 0 && filepath.Base(words[0]) == "env" {
		words = words[1:]
		if len(words) > 0 && words[0] == "-S" {
			words = words[1:]
		}
		if len(words) == 0 || strings.HasPrefix(words[0], "-") || strings.Contains(words[0], "=") {
			return nil, isScript
		}
	}
	return words, isScript
}

// loaded pins the other files that the command visibly depends on: those that
// its programs are known to read, and the code that its words name.
func (p *pinner) loaded(command []string) error {
	var paths []string
	words := strings.FieldsFunc(strings.Join(command, " "), func(r rune) bool {
		return strings.ContainsRune(" \t\n;&|()<`'\"=", r)
	})
	for _, row := range loads {
		if slices.ContainsFunc(words, func(word string) bool { return listed(row.names, filepath.Base(word)) }) {
			paths = append(paths, p.nearest(strings.Fields(row.files))...)
		}
	}
	for i, word := range words {
		info, err := os.Stat(p.abs(word))
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		runnable := info.Mode()&0o111 != 0 || listed(scriptExtensions, filepath.Ext(word))
		configures := i > 0 && slices.Contains(configOptions, words[i-1])
		if runnable || configures {
			paths = append(paths, p.abs(word))
		}
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) > MaxPinnedFiles {
		return fmt.Errorf("the command names more than the limit of %d files to pin", MaxPinnedFiles)
	}
	for _, path := range paths {
		file, _, err := p.hash(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			file, err = api.PinnedFile{Path: path, Exposed: p.exposed(path)}, nil
		}
		if errors.Is(err, errHidden) {
			continue // nor can the task read it
		}
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(files(&p.pin), func(f api.PinnedFile) bool { return f.Path == file.Path }) {
			p.pin.Loads = append(p.pin.Loads, file)
		}
	}
	return nil
}

// nearest returns names as they are in each directory from the task's up to the
// one that has the first of them. A nearer one must not appear later.
func (p *pinner) nearest(names []string) (paths []string) {
	for dir := p.pin.Dir; p.exposed(dir); dir = filepath.Dir(dir) {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
		if _, err := os.Stat(filepath.Join(dir, names[0])); err == nil || dir == "/" {
			break
		}
	}
	return paths
}

func files(pin *api.Pin) []api.PinnedFile {
	return slices.Concat([]api.PinnedFile{pin.Executable}, pin.Scripts, pin.Loads)
}

var errHidden = errors.New("it is hidden from runs")

// hash pins a file, and returns its first bytes too.
func (p *pinner) hash(path string) (_ api.PinnedFile, head string, err error) {
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return api.PinnedFile{}, "", err
	}
	// An agent sees its own request, and could guess a short file from its hash.
	if place, ok := sensitive.Find(p.getenv("HOME"), path); ok && p.forAgent && !p.exposed(path) &&
		(place.Class == sensitive.Credential || place.Class == sensitive.Own) {
		return api.PinnedFile{}, "", fmt.Errorf("cannot pin %s: %w", path, errHidden)
	}
	f, err := openRegular(path)
	if err != nil {
		return api.PinnedFile{}, "", err
	}
	defer f.Close()
	r := bufio.NewReader(f)
	first, _ := r.Peek(256)
	head = string(first)
	sum, err := digest(r)
	return api.PinnedFile{Path: path, SHA256: sum, Exposed: p.exposed(path)}, head, err
}

// openRegular never waits, as opening a named pipe would.
func openRegular(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > MaxPinnedSize {
		f.Close()
		return nil, fmt.Errorf("cannot pin %s: it is not a regular file of up to %d GiB", path, MaxPinnedSize>>30)
	}
	return f, nil
}

func digest(r io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, io.LimitReader(r, MaxPinnedSize+1))
	return hex.EncodeToString(sum.Sum(nil)), err
}
