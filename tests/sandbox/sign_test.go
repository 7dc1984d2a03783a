//go:build linux

package sandbox

import (
	"strings"
	"testing"
)

func TestSigningIsSharedWithoutTheKey(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{
		"ssh-keygen": `mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
			echo "test@example.test $(cat ~/.ssh/id_ed25519.pub)" > ~/signers
			git config --global gpg.format ssh; git config --global user.signingkey '~/.ssh/id_ed25519'
			git config --global gpg.ssh.allowedSignersFile ~/signers`,
		"gpg": `gpg -q --batch --passphrase '' --quick-generate-key test@example.test ed25519`,
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).withTools(name).withGit()
			if name == "gpg" {
				defer u.withTools("gpgconf").outside("gpgconf --kill gpg-agent")
			}
			u.outside(setup + "\ngit config --global commit.gpgsign true")
			const commit = "git commit -q --allow-empty -m "
			s := u.begin(confined, commit+"unsigned; ! "+commit+"refused -S; echo ready; read _; "+commit+"live")
			s.line()
			u.OK("share", "--signing")
			s.resume()
			u.wantIn(s.finish().Stderr, "agentctl share --signing", "signing needs approval")
			flag := []string{"--signing"}
			u.works(flag, commit+"flag; git tag -sm signed v1; test ! -e ~/.ssh/id_ed25519; test ! -e ~/.gnupg/private-keys-v1.d")
			u.wantIn(u.fails(flag, "echo 'a release' | agentctl git-sign gpg -bsau key"), "only commits and tags")
			got := u.outside("git tag -v v1 >&2; git log --format='%s %G?' -3")
			if want := "flag G\nlive G\nunsigned N\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if n := strings.Count(string(u.Chain()), "signed a git object"); n != 3 {
				t.Errorf("%d signatures are on record, want 3", n)
			}
		})
	}
}
