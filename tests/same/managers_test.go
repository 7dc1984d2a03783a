//go:build same && linux

package same

import "testing"

// nvmLayout is a home as nvm leaves it, with the machine's Node as the one version. No registry has nvm itself.
const nvmLayout = `
version=~/.nvm/versions/node/v20; mkdir -p $version/bin $version/lib
cp "$(readlink -f "$(command -v node)")" $version/bin/node
echo 'nvm() { export PATH=~/.nvm/versions/node/$2/bin:$PATH npm_config_prefix=~/.nvm/versions/node/$2; }' >~/.nvm/nvm.sh
echo '. ~/.nvm/nvm.sh' >~/.profile; cp -r "$TOOLS/tarballs" .
`

func TestNvm(t *testing.T) {
	const install = "nvm use v20; npm install -g --offline --silent ./tarballs/semver-7.6.3.tgz"
	compare(t, "node npm",
		job{name: "install-global", setup: nvmLayout, script: ". ~/.profile; " + install + "; command -v node semver; semver 1.2.3"},
		job{
			name: "replace-global", setup: nvmLayout + ". ~/.profile; " + install,
			script: ". ~/.profile; " + install + "; semver 1.2.3; npm uninstall -g --silent semver; ls ~/.nvm/*/*/*/bin",
		},
	)
}

// rustupLayout has rustup manage the system's Rust as a toolchain in the home.
const rustupLayout = `
mkdir -p ~/.cargo/bin ~/.rustup/toolchains/own/bin ~/.rustup/toolchains/own/lib; cp "$(command -v rustup)" ~/.cargo/bin
for tool in cargo rustc rustdoc; do ln -s rustup ~/.cargo/bin/$tool; ln -s /usr/bin/$tool ~/.rustup/toolchains/own/bin; done
PATH=~/.cargo/bin:$PATH; rustup default own; rustup set auto-self-update disable; cargo init -q --vcs none --name app
`

func TestRustup(t *testing.T) {
	const path = "PATH=~/.cargo/bin:$PATH; "
	ignored := []string{"target/**"}
	compare(t, "rustup /usr/bin/cargo",
		job{name: "build", setup: rustupLayout, ignored: ignored, script: path + "rustup which cargo; cargo run -q --offline"},
		job{name: "override", setup: rustupLayout, script: path + `rustup toolchain link second ~/.rustup/toolchains/own
			rustup override set second; rustup show active-toolchain; rustc --version`},
		job{name: "install", setup: rustupLayout, ignored: ignored, script: path + "cargo install -q --offline --path .; app"},
	)
}

// uvProject depends on a wheel of its own making, which has a program.
const uvProject = `
mkdir -p wheels greet-1.dist-info; echo 'def main(): print("hello")' >greet.py
printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1\n' >greet-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >greet-1.dist-info/WHEEL
printf '[console_scripts]\ngreet = greet:main\n' >greet-1.dist-info/entry_points.txt; touch greet-1.dist-info/RECORD
/usr/bin/python3 -m zipfile -c wheels/greet-1-py3-none-any.whl greet.py greet-1.dist-info; rm -r greet*
mkdir -p ~/.config/uv; printf 'offline = true\nno-index = true\nfind-links = ["%s/wheels"]\n' "$PWD" >~/.config/uv/uv.toml
export UV_PYTHON=/usr/bin/python3; uv init -q --vcs none --bare --name app
`

func TestUv(t *testing.T) {
	const python = "export UV_PYTHON=/usr/bin/python3; "
	volatile := []string{"**/*.pyc", "**/RECORD", "**/uv_cache.json"}
	compare(t, "uv /usr/bin/python3",
		job{name: "add", setup: uvProject, volatile: volatile, script: python + "uv add greet 2>&1 | sed 's/ in [0-9.]*m*s//'; uv run -q greet"},
		job{name: "sync", setup: uvProject + "uv add -q greet; rm -r .venv", volatile: volatile, script: python + "uv run -q greet"},
		job{name: "tool", setup: uvProject + "uv tool install -q greet", script: "~/.local/bin/greet; uv tool uninstall greet"},
	)
}

// miseProject pins a tool that mise has installed.
const miseProject = `
tool=~/.local/share/mise/installs/node/20.0.0/bin; mkdir -p $tool; printf '#!/bin/sh\necho pinned\n' >$tool/node; chmod +x $tool/node
mkdir -p ~/.config/mise; printf '[settings]\noffline = true\n' >~/.config/mise/config.toml
printf '[tools]\nnode = "20.0.0"\n[env]\nGREETING = "hello"\n[tasks.greet]\nrun = "echo $GREETING; node"\n' >mise.toml
`

func TestMise(t *testing.T) {
	compare(t, "mise",
		job{name: "trust", setup: miseProject, script: "mise trust -q; mise exec -- node; mise run -q greet"},
		job{name: "shims", setup: miseProject + "mise trust -q; mise reshim", script: "~/.local/share/mise/shims/node; mise which node"},
	)
}

func TestGitLfs(t *testing.T) {
	const tracked = repository + `git lfs install; git lfs track '*.bin'; seq 1000 >a.bin; git add -A; git commit -qm large
`
	jobs := []job{
		gitJob("commit", tracked, "seq 2000 >b.bin; git add -A; git commit -m more; git lfs ls-files; git show HEAD:b.bin"),
		gitJob("checkout", tracked+"git rm -q a.bin; git commit -qm gone", "git checkout -q HEAD~; wc a.bin; git lfs fsck"),
		gitJob("first-use", repository+"git lfs install --skip-repo", "git lfs track '*.bin'; seq 9 >a.bin; git add -A; git commit -m one"),
	}
	for i := range jobs {
		jobs[i].ignored = []string{".git/lfs/tmp/**", ".git/lfs/cache/**"}
	}
	compare(t, "git git-lfs", jobs...)
}

func TestSiblingWorktree(t *testing.T) {
	const side = repository + "git worktree add -q ~/side; git -C ~/side commit -q --allow-empty -m side\n"
	shared := gitJob("shared", side, "git -C ~/side commit --allow-empty -m more; git merge side")
	shared.flags = []string{"--write", "../side"}
	compare(t, "git", shared,
		gitJob("list", side, "git worktree list; git branch -v; git checkout side || git merge side"),
		gitJob("gc", side+"git -C ~/side checkout -q --detach; git branch -D side", "git -c pack.threads=1 gc -q --prune=now"),
		gitJob("started-in-one", repository+"mv $PWD ~/main; git -C ~/main worktree add -q $PWD; cd $PWD",
			"echo x >>README.md; git commit -am change; git stash list; git worktree list; git worktree prune -v"),
	)
}
