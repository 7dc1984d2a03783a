package classify

import (
	"path"
	"slices"
	"strings"

	"agentctl/broker/action"
	"agentctl/broker/classify/commands"
)

// inside reads a command that runs in a container or another machine. The files and
// programs there are not this machine's, so only what would be lost or reached counts.
// A fresh container has nothing of its own to lose.
func (c *call) inside(words []string, fresh bool) {
	if len(words) == 0 {
		return
	}
	before := len(c.parts)
	c.wrap(words)
	if c.refused {
		return
	}
	kept := slices.DeleteFunc(c.parts[before:], func(p action.Part) bool {
		switch {
		case p.Has(action.ChangesRemote), p.Has(action.DiscardsWork): // the workspace may be mounted there
			return false
		case fresh:
			return true
		}
		destroys := p.Type == action.Delete && (p.Scope == action.System || p.Has(action.WholeWorkspace))
		return !destroys && p.Type != action.CredentialAccess && p.Tier != action.Hidden
	})
	c.parts = c.parts[:before+len(kept)]
}

// elsewhere reads a tool that has words of its own, and then the command for a container or machine.
func elsewhere(c *call) {
	isCommand := func(word string) bool {
		return strings.Contains(word, " ") || (c.commands[word] != nil && !among("exec ssh", word))
	}
	c.databaseTask(c.args)
	switch i := slices.IndexFunc(c.args, isCommand); {
	case i < 0:
	case strings.Contains(c.args[i], " "):
		c.inside([]string{"sh", "-c", c.args[i]}, false)
	default:
		c.inside(c.args[i:], false)
	}
}

// commandOption reads nix develop -c, whose option takes all the arguments after it.
func commandOption(c *call) {
	if i := slices.IndexFunc(c.args, func(arg string) bool { return arg == "-c" || arg == "--command" }); i >= 0 {
		c.wrap(c.args[i+1:])
	}
}

// container reads a container's command, and the options by which it reaches its host.
func container(c *call) {
	words := c.operands[min(1, len(c.operands)):]
	image, _, _ := strings.Cut(path.Base(c.operand(0)), ":")
	fresh := !strings.HasSuffix(c.evidence, " exec")
	if program := c.last("--entrypoint"); program != "" {
		words = slices.Concat([]string{program}, words)
	} else if fresh && len(words) > 0 && among("flyway liquibase migrate dbmate", image) {
		words = slices.Concat([]string{image}, words) // the image is its program
	}
	c.inside(words, fresh)
	grants := func(capability string) bool { return !among("*SYS_PTRACE *NET_BIND_SERVICE *IPC_LOCK", capability) }
	switch {
	case c.has("--privileged --device"),
		slices.ContainsFunc(c.given("--cap-add"), grants),
		slices.Contains(c.given("--pid --ipc --userns"), "host"),
		strings.Contains(strings.Join(c.given("--security-opt"), ""), "unconfined"):
		c.effectBecause(&escalates, "the container gets the rights of the host's root")
	}
	for _, mount := range c.given("-v --volume --mount") {
		from, _, _ := strings.Cut(strings.TrimPrefix(mount, "="), ":")
		for field := range strings.SplitSeq(mount, ",") {
			if key, value, _ := strings.Cut(field, "="); key == "source" || key == "src" {
				from = value
			}
		}
		from = c.tilde(from, c.state)
		if !strings.ContainsAny(from, "/.") || (from == mount && !strings.HasPrefix(mount, c.env.Home)) {
			continue // a named or anonymous volume
		}
		c.touch(tree, from)
		if !strings.HasSuffix(mount, ":ro") && !strings.Contains(mount, "readonly") {
			c.touch(fill, from)
		}
	}
}

// remoteDaemon notices a change that is sent to another machine's daemon.
func remoteDaemon(c *call) {
	daemon := c.last("-H --host --context")
	for _, name := range [...]string{"DOCKER_HOST", "DOCKER_CONTEXT"} {
		if b := c.state.find(name); b != nil && daemon == "" {
			daemon = strings.Join(b.values, "")
		}
	}
	looks := among(commands.ContainerQueries, c.evidence[strings.LastIndexByte(c.evidence, ' ')+1:])
	if daemon != "" && !looks && !among("unix:* default desktop-* colima* orbstack rootless", daemon) {
		c.effect(&changes)
	}
}

func removesContainers(c *call) {
	if hasGap(c.plain) || c.has("-a --all") { // whatever a query returns
		c.effect(&disrupts)
	}
}

func showsSecrets(c *call) {
	if kinds := strings.ToLower(c.operand(0)); strings.Contains(kinds, "secret") && c.has("-o --output --template") {
		c.effect(&reveals)
	}
}
