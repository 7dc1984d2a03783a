package classify

import (
	"slices"
	"strings"

	"agentctl/broker/classify/commands"
)

// container reads the options by which a container reaches its host.
func container(c *call) {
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
