package classify

import (
	"slices"
	"strings"
)

const (
	// Variables that hold a command for other programs to run.
	commandVariables = "PAGER GIT_PAGER MANPAGER GH_PAGER AWS_PAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR " +
		"KUBE_EDITOR BROWSER GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND " +
		"LESSOPEN PROMPT_COMMAND RSYNC_RSH"
	// Variables that make a known command run other code.
	loaderVariables = "PATH LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_* BASH_ENV ENV ZDOTDIR PS4 GIT_EXEC_PATH " +
		"GIT_CONFIG_* NODE_OPTIONS PERL5OPT RUBYOPT TAR_OPTIONS RIPGREP_CONFIG_PATH CC CXX RUSTC_WRAPPER " +
		"LESSCLOSE BASH_FUNC_* GIT_TEMPLATE_DIR GCONV_PATH HOME XDG_CONFIG_HOME GIT_DIR GIT_WORK_TREE"
	// Variables that choose the account, cluster or repository that a command acts on.
	steeringVariables = "AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION KUBECONFIG TF_WORKSPACE CLOUDSDK_* GH_REPO " +
		"GH_HOST DOCKER_HOST DOCKER_CONTEXT GIT_DIR GIT_WORK_TREE DATABASE_URL PGHOST PGDATABASE " +
		"npm_config_registry NPM_CONFIG_REGISTRY"
)

// variable reads the assignment of a variable that decides what runs.
func (r *reader) variable(name, value string, s state) {
	r.subscript(value)
	c := &call{reader: r, state: s, name: name, plain: name + "=" + value}
	switch {
	case among(commandVariables, name):
		r.capture(func() { c.shell(strings.TrimLeft(value, "|")) })
	case among(loaderVariables, name), name == "GOFLAGS" && strings.Contains(value, "exec"):
		c.effectBecause(&runs, name+" changes what commands run")
		c.use(mention, value)
	}
}

// steering lists the steering variables that the call has set, so that an
// approval for one account does not cover another.
func steering(s state) string {
	var set []string
	for b := s.vars; b != nil; b = b.outer {
		if b.exported && among(steeringVariables, b.name) && s.find(b.name) == b {
			set = append(set, b.name+"="+strings.Join(b.values, " ")+" ")
		}
	}
	slices.Sort(set)
	return strings.Join(set, "")
}

// toolVariables are those by which scripts and makefiles let the user choose a tool's version.
const toolVariables = "python python3 pip pytest cc cxx gcc clang make cmake go cargo rustc node npm npx pnpm yarn " +
	"java javac mvn gradle ruby bundle php composer perl ar ld sed awk grep"

// toolIn returns the program that a command's first word stands for, if that is such a
// variable and the call has not set it: its default, as in ${CC:-gcc}, or else its name.
func toolIn(word string) string {
	variable, fallback, _ := strings.Cut(word, "\n")
	name, isGap := strings.CutPrefix(variable, gapOpen)
	name, isWhole := strings.CutSuffix(name, gapClose)
	if !isGap || !isWhole || name != strings.ToUpper(name) || hasGap(name) {
		return ""
	}
	tool := strings.ToLower(name)
	for _, ending := range [...]string{"_bin", "_exe", "_cmd", "_executable"} {
		tool = strings.TrimSuffix(tool, ending)
	}
	switch {
	case !among(toolVariables, tool), isComputed(fallback):
		return ""
	case fallback != "":
		return fallback
	}
	return strings.Replace(tool, "cxx", "c++", 1)
}
