package sensitive

import (
	"slices"

	"agentctl/broker/harness"
)

// groups is searched in order, so a place comes before any that contains it.
var groups = []group{
	{root: Home, class: Credential, entries: []string{
		// Keys and password stores.
		".ssh/", ".gnupg/", ".password-store/", ".local/share/keyrings/", ".local/share/kwalletd/", ".pki/",
		"Library/Keychains/", ".config/op/", ".config/1Password/", ".config/Bitwarden CLI/", ".config/sops/age/",
		".vault-token", ".netrc", ".authinfo", ".Xauthority",
		// Clouds and clusters.
		".aws/", ".azure/", ".config/gcloud/", ".gsutil/", ".boto", ".s3cfg", ".kube/", ".oci/", ".config/doctl/",
		".config/hcloud/", ".config/rclone/", ".config/argocd/", ".config/helm/registry/", ".fly/", ".databrickscfg",
		".terraform.d/credentials.tfrc.json", ".terraformrc", ".pulumi/credentials.json", ".config/netlify/",
		".local/share/com.vercel.cli/", ".config/.wrangler/", ".wrangler/config/", ".cloudflared/", ".config/stripe/",
		// Forges and registries.
		".git-credentials", ".config/git/credentials", ".config/gh/hosts.yml", ".config/hub", ".config/glab-cli/",
		".config/github-copilot/", ".docker/config.json", ".config/containers/auth.json", ".npmrc", ".yarnrc.yml",
		".pypirc", ".config/pypoetry/auth.toml", ".local/share/uv/credentials/", ".cargo/credentials",
		".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".m2/settings-security.xml",
		".gradle/gradle.properties", ".composer/auth.json", ".config/composer/auth.json", ".nuget/NuGet/NuGet.Config",
		".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".huggingface/token", ".kaggle/",
		// Databases, and histories, which hold whatever was typed.
		".pgpass", ".my.cnf", ".mylogin.cnf", ".bash_history", ".zsh_history", ".local/share/fish/fish_history",
		".psql_history", ".mysql_history", ".zsh_sessions/", ".bash_sessions/",
		// Where macOS has what is under .config and .local/share elsewhere.
		"Library/Application Support/com.vercel.cli/", "Library/Preferences/.wrangler/",
		"Library/Application Support/.wrangler/", "Library/Application Support/sops/", "Library/Preferences/netlify/",
		"Library/Application Support/doctl/", "Library/Preferences/helm/registry/", "Library/Application Support/glab-cli/",
		"Library/Application Support/pypoetry/auth.toml", "Library/Preferences/pypoetry/auth.toml",
		"Library/Application Support/Bitwarden CLI/", "Library/Application Support/Bitwarden/",
		"Library/Group Containers/2BUA8C4S2C.com.1password/", "Library/Preferences/pnpm/rc",
		// Browsers and mail.
		".mozilla/", ".thunderbird/", ".config/google-chrome/", ".config/chromium/", ".config/BraveSoftware/",
		".config/microsoft-edge/", "snap/firefox/", "snap/chromium/", ".var/app/org.mozilla.firefox/",
		"Library/Application Support/Google/Chrome/", "Library/Application Support/Firefox/",
		"Library/Application Support/BraveSoftware/", "Library/Application Support/Microsoft Edge/",
		"Library/Application Support/Chromium/", "Library/Application Support/Arc/", "Library/Thunderbird/",
		"Library/Application Support/Slack/", "Library/Containers/com.apple.Safari/", "Library/Mail/", "Library/Messages/",
		"Library/Safari/", "Library/Cookies/",
	}},
	{root: Machine, class: Credential, entries: []string{
		"etc/shadow", "etc/shadow-", "etc/gshadow", "etc/gshadow-", "etc/master.passwd", "etc/krb5.keytab",
		"etc/ssh/ssh_host_rsa_key", "etc/ssh/ssh_host_ecdsa_key", "etc/ssh/ssh_host_ed25519_key", "etc/ssl/private/",
		"etc/kubernetes/admin.conf", "etc/kubernetes/pki/", "etc/rancher/k3s/k3s.yaml", "etc/wireguard/",
		"etc/NetworkManager/system-connections/", "run/secrets/", "var/run/secrets/", "Library/Keychains/",
	}},
	{root: Home, class: HarnessLogin, entries: harness.Collect(func(h *harness.Harness) []string {
		return append(h.Files.InDir(h.Files.Credentials...), h.Files.Logins...)
	})},
	{root: Home, class: Own, entries: []string{
		".config/agentctl/", ".local/state/agentctl/", "Library/Application Support/agentctl/",
	}},
	{root: Machine, class: Own, entries: []string{"etc/agentctl/", "var/lib/agentctl/", "run/agentctl/"}},
	{root: Project, class: Own, entries: []string{".agentctl/"}},
	{root: Home, class: Startup, entries: []string{
		".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d/",
		".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".oh-my-zsh/", ".cshrc", ".tcshrc", ".kshrc", ".login",
		".config/fish/", ".config/nushell/", ".config/direnv/", ".local/share/direnv/", ".inputrc", ".pam_environment",
		".xprofile", ".xinitrc", ".xsession", ".xsessionrc", ".config/autostart/", ".config/environment.d/",
		".config/systemd/", ".local/share/systemd/", ".local/share/applications/", "Library/LaunchAgents/",
		".vimrc", ".vim/", ".config/nvim/", ".emacs", ".emacs.d/", ".tmux.conf", ".config/tmux/",
		".cargo/config.toml", ".cargo/env", ".config/go/env", ".config/pip/", ".pip/", ".gradle/init.d/",
	}},
	{root: Machine, class: Startup, entries: []string{
		"etc/profile", "etc/profile.d/", "etc/bash.bashrc", "etc/bashrc", "etc/zshrc", "etc/zshenv", "etc/zsh/",
		"etc/environment", "etc/ld.so.preload", "etc/rc.local", "etc/init.d/", "etc/systemd/", "etc/crontab",
		"etc/cron.d/", "etc/cron.hourly/", "etc/cron.daily/", "etc/cron.weekly/", "etc/cron.monthly/",
		"var/spool/cron/", "etc/sudoers", "etc/sudoers.d/", "etc/pam.d/", "etc/passwd", "etc/group",
		"Library/LaunchAgents/", "Library/LaunchDaemons/",
	}},
	{root: Project, class: Startup, entries: []string{".envrc", ".vscode/tasks.json"}},
	{root: Home, class: Hook, entries: []string{".gitconfig", ".config/git/"}},
	{root: Machine, class: Hook, entries: []string{"etc/gitconfig"}},
	{root: Project, class: Hook, entries: []string{".git/hooks/", ".husky/", ".githooks/"}},
	{root: Project, class: Hook, shared: true, entries: []string{".git/config", ".git/config.worktree"}},
	{root: Home, class: HarnessSettings, shared: true, entries: harness.Collect(func(h *harness.Harness) []string {
		return slices.DeleteFunc([]string{h.Files.Beside}, func(name string) bool { return name == "" })
	})},
	{root: Home, class: HarnessSettings, entries: harness.Collect(func(h *harness.Harness) []string {
		return h.Files.InDir(h.Files.Settings...)
	})},
	{root: Machine, class: HarnessSettings, entries: harness.Collect(func(h *harness.Harness) []string {
		return h.Files.Machine
	})},
	{root: Project, class: HarnessSettings, entries: harness.Collect(func(h *harness.Harness) []string {
		return h.Files.Project
	})},
	// Editors that have an agent of their own.
	{root: Home, class: HarnessSettings, entries: []string{".cursor/mcp.json", ".cursor/hooks.json"}},
	{root: Project, class: HarnessSettings, entries: []string{
		".cursor/mcp.json", ".cursor/hooks.json", ".vscode/mcp.json",
	}},
}
