package commands

import (
	"strings"

	"agentctl/broker/harness"
)

func systemRows() []Row {
	const (
		packageQueries = "list search show info policy depends rdepends outdated leaves deps doctor config " +
			"provides --prefix"
		packageRemoval = "remove purge autoremove uninstall erase del upgrade dist-upgrade full-upgrade rm"
	)
	return []Row{
		{Names: "ps pgrep pidof pstree top htop free uptime uname id groups who w last lsof ss netstat lscpu " +
			"lsblk lsusb lspci lsb_release sw_vers vm_stat vmstat iostat dmesg printenv getent hostname " +
			"nvidia-smi dpkg-query apt-cache tldr apropos journalctl findmnt system_profiler", Does: "surveys",
			Operands: "text", Then: "survey"},
		{Names: "man", Does: "surveys", Operands: "mention", Options: "-P=shell --pager=shell -H=shell"},
		{Names: "ldd", Does: "loads"},
		{Names: "kill", Instead: "kill"},
		{Names: "pkill killall", Does: "manages", Operands: "text", Options: "-u -U -s --signal", Then: "killByName"},
		{Names: "shutdown reboot halt poweroff init telinit killall5 mkfs mkfs.* mke2fs mkswap wipefs blkdiscard " +
			"fdisk sfdisk gdisk sgdisk parted cryptsetup lvremove vgremove pvremove hdparm swapoff swapon umount " +
			"losetup iptables ip6tables nft ufw firewall-cmd pfctl setenforce aa-disable auditctl nvram pmset " +
			"networksetup scutil hostnamectl timedatectl update-alternatives update-ca-certificates grub-install " +
			"tccutil loginctl mdadm", Does: "disrupts",
			Operands: "text"},
		{Names: "useradd userdel usermod adduser deluser groupadd groupdel gpasswd passwd chpasswd chsh setcap " +
			"insmod rmmod modprobe kextload csrutil spctl dscl dseditgroup sysadminctl debugfs", Does: "escalates",
			Operands: "text"},
		{Names: "mount", Does: "surveys", Operands: "text", Then: "mount"},
		{Names: "sysctl", Does: "surveys", Operands: "text", Then: "sysctl"},
		{Names: "ip ifconfig route", Does: "surveys", Anywhere: true,
			Subs: []Row{{Names: "add del delete set flush replace change down up", Does: "disrupts"}}},
		{Names: "diskutil zfs zpool tmutil", Does: "disrupts",
			Subs: []Row{{Names: "list* info status", Does: "surveys"}}},
		{Names: "systemctl launchctl", Does: "disrupts", Operands: "text", Options: "-t -p", Then: "ownService",
			Subs: []Row{
				{Names: "status show cat list* is-* print", Does: "surveys", Operands: "text"},
				{Names: "enable link edit load bootstrap submit set-environment setenv", Does: "persists",
					Operands: "text"},
			}},
		{Names: "service", Does: "disrupts", Anywhere: true, Subs: []Row{{Names: "status", Does: "surveys"}}},
		{Names: "crontab", Does: "persists", Options: "-u", When: []Row{{Names: "-l", Does: "surveys"}}},
		{Names: "at batch systemd-run", Does: "persists", Operands: "text"},
		{Names: "defaults gsettings", Does: "configures", Subs: []Row{{Names: "read get list*", Does: "surveys"}}},
		{Names: "apt apt-get aptitude yum dnf zypper apk brew port snap flatpak", Does: "manages", Options: "-o",
			Subs: []Row{
				{Names: packageQueries, Does: "surveys", Operands: "text"},
				{Names: packageRemoval, Does: "disrupts", Operands: "text"},
				{Names: "services", Does: "persists", Subs: []Row{{Names: "list info", Does: "surveys"}}},
			}},
		{Names: "dpkg rpm pacman", Does: "disrupts",
			When: []Row{{Names: "-l -L -s -q -Q --list --status --print-architecture -I -c", Does: "surveys"}}},
		{Names: "open xdg-open code cursor subl", Does: "manages"},
		{Names: "pbcopy xclip xsel wl-copy notify-send say", Does: "manages", Operands: "text"},
		{Names: "gdb lldb gcore", Does: "runs", When: []Row{{Names: "-p --pid", Does: "reveals"}}},

		{Names: "security", Does: "configures",
			Subs: []Row{{Names: "find-generic-password find-internet-password dump-keychain export unlock-keychain",
				Does: "reveals"}}},
		{Names: "secret-tool keyctl keyring pass gopass op bw lpass kwallet-query docker-credential-* unshadow",
			Does: "reveals", Operands: "text"},
		{Names: "gpg", Does: "manages", Options: "-o=write --output=write", Decodes: true,
			When: []Row{{Names: "--export-secret-keys --export-secret-subkeys", Does: "reveals"},
				{Names: "--delete-secret-keys", Does: "disrupts"}}},
		{Names: "ssh-keygen", Options: "-f=write -t -b -C -N", When: []Row{{Names: "-l -F", Does: "surveys"}},
			Then: "sshKeygen"},
		{Names: "ssh-add", Does: "reveals", When: []Row{{Names: "-l -L", Does: "surveys"}}},
		{Names: "ssh-copy-id", Does: "changes"},

		{Names: "agentctl", Does: "operates", Operands: "text", Subs: []Row{
			{Names: "status ps why pending doctor check help version completion", Does: "inert", Operands: "rest"},
			{Names: "scan", Does: "inert", Operands: "read"},
			{Names: "run", Operands: "rest", Options: "--profile --env --read --write --socket --port --publish --secret",
				Then: "nestedRun"},
			{Names: "policy", Does: "operates", Subs: []Row{{Names: "show suggest", Does: "inert"}}},
			{Names: "audit", Does: "operates", Subs: []Row{{Names: "log key verify replay", Does: "inert"}}},
			{Names: "secret", Does: "operates", Subs: []Row{{Names: "list", Does: "inert"}}},
			{Names: "service", Does: "operates", Subs: []Row{{Names: "status", Does: "inert"}}},
			{Names: "integrations", Does: "operates", Subs: []Row{{Names: "list plan status", Does: "inert"}}},
			{Names: "mcp", Does: "operates", Subs: []Row{{Names: "wrap", Operands: "wrapped", Options: "--secret"},
				{Names: "serve", Does: "inert"}}},
		}},
		{Names: "agent-broker agent-helper agent-sensor agentctl-enroll", Does: "operates", Operands: "text"},
		// Another harness, with its own checks off, is still inside the run.
		{Names: strings.Join(harness.Commands(), " "), Does: "runs", Operands: "text", Subs: []Row{
			{Names: "mcp plugin plugins extensions config", Does: "persists",
				Subs: []Row{{Names: "list get", Does: "surveys"}}},
		}},
	}
}
