package classify

import (
	"slices"
	"strings"
)

func systemCommands() []command {
	const (
		packageQueries = "list search show info policy depends rdepends outdated leaves deps doctor config provides --prefix"
		packageRemoval = "remove purge autoremove uninstall erase del upgrade dist-upgrade full-upgrade rm"
	)
	return []command{
		{names: "ps pgrep pidof pstree top htop free uptime uname id groups who w last lsof ss netstat lscpu lsblk lsusb lspci " +
			"lsb_release sw_vers vm_stat vmstat iostat dmesg printenv getent hostname nvidia-smi dpkg-query apt-cache " +
			"tldr apropos journalctl findmnt system_profiler", does: &surveys, operands: "text", then: survey},
		{names: "man", does: &surveys, operands: "mention", options: "-P=shell --pager=shell -H=shell"},
		{names: "ldd", does: &loads},
		{names: "kill", instead: kill},
		{names: "pkill killall", does: &manages, operands: "text", options: "-u -U -s --signal", then: killByName},
		{names: "shutdown reboot halt poweroff init telinit killall5 mkfs mkfs.* mke2fs mkswap wipefs blkdiscard fdisk sfdisk gdisk " +
			"sgdisk parted cryptsetup lvremove vgremove pvremove hdparm swapoff swapon umount losetup iptables ip6tables nft ufw " +
			"firewall-cmd pfctl setenforce aa-disable auditctl nvram pmset networksetup scutil hostnamectl timedatectl " +
			"update-alternatives update-ca-certificates grub-install tccutil loginctl mdadm", does: &disrupts, operands: "text"},
		{names: "useradd userdel usermod adduser deluser groupadd groupdel gpasswd passwd chpasswd chsh setcap insmod rmmod " +
			"modprobe kextload csrutil spctl dscl dseditgroup sysadminctl debugfs", does: &escalates, operands: "text"},
		{names: "mount", does: &surveys, operands: "text", then: func(c *call) {
			if len(c.operands) > 0 {
				c.effect(&escalates)
			}
		}},
		{names: "sysctl", does: &surveys, operands: "text", then: func(c *call) {
			if c.has("-w -p") || strings.Contains(c.plain, "=") {
				c.effect(&disrupts)
			}
		}},
		{names: "ip ifconfig route", does: &surveys, anywhere: true, subs: []command{{names: "add del delete set flush replace change down up", does: &disrupts}}},
		{names: "diskutil zfs zpool tmutil", does: &disrupts, subs: []command{{names: "list* info status", does: &surveys}}},
		{names: "systemctl launchctl", does: &disrupts, operands: "text", options: "-t -p", then: ownService, subs: []command{
			{names: "status show cat list* is-* print", does: &surveys, operands: "text"},
			{names: "enable link edit load bootstrap submit set-environment setenv", does: &persists, operands: "text"},
		}},
		{names: "service", does: &disrupts, anywhere: true, subs: []command{{names: "status", does: &surveys}}},
		{names: "crontab", does: &persists, options: "-u", when: []command{{names: "-l", does: &surveys}}},
		{names: "at batch systemd-run", does: &persists, operands: "text"},
		{names: "defaults gsettings", does: &configures, subs: []command{{names: "read get list*", does: &surveys}}},
		{names: "apt apt-get aptitude yum dnf zypper apk brew port snap flatpak", does: &manages, options: "-o", subs: []command{
			{names: packageQueries, does: &surveys, operands: "text"},
			{names: packageRemoval, does: &disrupts, operands: "text"},
			{names: "services", does: &persists, subs: []command{{names: "list info", does: &surveys}}},
		}},
		{names: "dpkg rpm pacman", does: &disrupts, when: []command{{names: "-l -L -s -q -Q --list --status --print-architecture -I -c", does: &surveys}}},
		{names: "open xdg-open code cursor subl", does: &manages},
		{names: "pbcopy xclip xsel wl-copy notify-send say", does: &manages, operands: "text"},
		{names: "gdb lldb gcore", does: &runs, when: []command{{names: "-p --pid", does: &reveals}}},

		{names: "security", does: &configures, subs: []command{{names: "find-generic-password find-internet-password dump-keychain export unlock-keychain", does: &reveals}}},
		{names: "secret-tool keyctl keyring pass gopass op bw lpass kwallet-query docker-credential-* unshadow", does: &reveals, operands: "text"},
		{names: "gpg", does: &manages, options: "-o=write --output=write", decodes: true,
			when: []command{{names: "--export-secret-keys --export-secret-subkeys", does: &reveals}, {names: "--delete-secret-keys", does: &disrupts}}},
		{names: "ssh-keygen", options: "-f=write -t -b -C -N", when: []command{{names: "-l -F", does: &surveys}}, then: func(c *call) {
			if !c.has("-f -l -F") {
				c.touch(write, c.env.Home+"/.ssh/id")
			}
		}},
		{names: "ssh-add", does: &reveals, when: []command{{names: "-l -L", does: &surveys}}},
		{names: "ssh-copy-id", does: &changes},

		{names: "agentctl", does: &operates, operands: "text", subs: []command{
			{names: "status ps pending doctor check help version completion", does: &inert, operands: "rest"},
			{names: "scan", does: &inert, operands: "read"},
			{names: "run", operands: "rest", options: "--profile --env --write --socket --publish --secret", then: nestedRun},
			{names: "policy", does: &operates, subs: []command{{names: "show suggest", does: &inert}}},
			{names: "audit", does: &operates, subs: []command{{names: "log key verify replay", does: &inert}}},
			{names: "secret", does: &operates, subs: []command{{names: "list", does: &inert}}},
			{names: "service", does: &operates, subs: []command{{names: "status", does: &inert}}},
			{names: "integrations", does: &operates, subs: []command{{names: "list plan status", does: &inert}}},
			{names: "mcp", does: &operates, subs: []command{{names: "wrap", operands: "wrapped", options: "--secret"}, {names: "serve", does: &inert}}},
		}},
		{names: "agent-broker agent-helper agent-sensor agentctl-enroll", does: &operates, operands: "text"},
		// Another harness, with its own checks off, is still inside the run.
		{names: "claude codex gemini", does: &runs, operands: "text", subs: []command{
			{names: "mcp plugin plugins extensions config", does: &persists, subs: []command{{names: "list get", does: &surveys}}},
		}},
	}
}

func survey(c *call) {
	if c.name == "getent" && c.anyOperand("shadow gshadow") {
		c.effect(&reveals)
	}
	if c.has("--vacuum-*") || c.name == "hostname" && len(c.operands) > 0 {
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
	if slices.ContainsFunc(c.operands, isOwnProcess) && !among("*status *show *cat *print *is-active *is-enabled", c.evidence) {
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
	case len(c.operands) == 0 || c.anyOperand(". .* sshd systemd init launchd dockerd Finder WindowServer Xorg") || slices.Contains(c.operands, ""):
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
