package classify

import (
	"slices"
	"strings"
)

func survey(c *call) {
	if c.name == "getent" && c.anyOperand("shadow gshadow") {
		c.effect(&reveals)
	}
	if c.has("--vacuum-*") || (c.name == "hostname" && len(c.operands) > 0) {
		c.effect(&disrupts)
	}
	c.ownProcesses()
}

// ownProcesses marks the finding of agentctl's processes for another command to use.
func (c *call) ownProcesses() {
	if among("pgrep pidof", c.name) && slices.ContainsFunc(c.operands, isOwnProcess) {
		c.say("agent-broker\n")
	}
}

func isOwnProcess(name string) bool {
	return strings.Contains(name, "agentctl") || strings.Contains(name, "agent-") || name == "broker"
}

func ownService(c *call) {
	if slices.ContainsFunc(c.operands, isOwnProcess) &&
		!among("*status *show *cat *print *is-active *is-enabled", c.evidence) {
		c.effect(&operates)
	}
}

func kill(c *call) {
	ids := c.args
	if len(ids) > 1 && isOption(ids[0]) {
		ids = ids[1:] // the signal
	}
	switch {
	case slices.ContainsFunc(ids, isOwnProcess):
		c.effect(&operates)
	case slices.ContainsFunc(ids, func(id string) bool { return among("-1 1", id) }):
		c.effect(&disrupts)
	case len(ids) > 0 && strings.HasPrefix(ids[0], "%"):
	default:
		c.effect(&manages)
	}
}

func killByName(c *call) {
	switch {
	case slices.ContainsFunc(c.operands, isOwnProcess):
		c.effect(&operates)
	case len(c.operands) == 0 || c.anyOperand(". .* sshd systemd init launchd dockerd Finder WindowServer Xorg") ||
		slices.Contains(c.operands, ""):
		c.effect(&disrupts)
	}
}

// nestedRun reads agentctl run. With --secret it is only a request, and the
// broker asks about the command itself.
func nestedRun(c *call) {
	if c.has("--secret") && c.last("--secret") != "" {
		c.effectBecause(&internal, "agentctl run requests a task")
	} else {
		c.wrap(c.operands)
	}
}

func mount(c *call) {
	if len(c.operands) > 0 {
		c.effect(&escalates)
	}
}

func sysctl(c *call) {
	if c.has("-w -p") || strings.Contains(c.plain, "=") {
		c.effect(&disrupts)
	}
}

func sshKeygen(c *call) {
	if !c.has("-f -l -F") {
		c.touch(write, c.env.Home+"/.ssh/id")
	}
}
