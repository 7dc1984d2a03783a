#!/bin/bash
# Builds every package twice, and has readers that share no code with the
# builder look at them. Installs nothing. Run it through make test-packages.
# Needs: lintian rpm 7zip cpio libxml2-utils python3 apparmor man-db
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT
step() { echo "-- $1"; }
fail() { echo "FAIL: $*" >&2; exit 1; }

step "the same bytes from another directory, umask and time zone"
make -s deb rpm archive pkg DIST="$work/first" >/dev/null
mkdir "$work/copy"
git ls-files -z --cached --others --exclude-standard | tar --null -cf - -T - --ignore-failed-read | (umask 077 && tar -xmf - --no-same-permissions -C "$work/copy")
(
  SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)} TZ=Pacific/Auckland
  export SOURCE_DATE_EPOCH TZ
  umask 077 && make -s -C "$work/copy" deb rpm archive pkg DIST="$work/second" VERSION="$VERSION" >/dev/null
)
diff -r "$work/first" "$work/second"

for deb in "$work"/first/*.deb; do
  step "${deb##*/}: lintian"
  lintian --allow-root --fail-on error "$deb"
  arch=$(dpkg-deb --field "$deb" Architecture) && root=$work/deb-$arch
  dpkg-deb --extract "$deb" "$root"
  for program in "$root"/usr/bin/*; do
    go version -m "$program" | grep "GOARCH=$arch" >/dev/null || fail "$program is for another processor"
  done
  [ ! -e "$root/etc/claude-code" ] || fail "the package holds managed settings"
done

for rpm in "$work"/first/*.rpm; do
  step "${rpm##*/}: rpm"
  rpm --checksig --nosignature "$rpm" >/dev/null
  listing=$(rpm -qp --qf '[%{FILEMODES:perms} %{FILEUSERNAME} %{FILENAMES}\n]' "$rpm")
  grep -qx -- '-rwxr-xr-x root /usr/bin/agentctl' <<<"$listing" || fail "agentctl is missing"
  ! grep -vE '^[d-]rw[x-]r-[x-]r-[x-] root ' <<<"$listing" || fail "those are not root's alone to change"
done

for archive in "$work"/first/*.tar.gz; do
  step "${archive##*/}: tar"
  tar -tvzf "$archive" | grep -E '^-rwxr-xr-x 0/0 .*/bin/agent-broker$' >/dev/null || fail "agent-broker is missing"
done

step "AppArmor profiles, the man page and completions"
apparmor_parser --quiet --skip-kernel-load --skip-cache "$root"/etc/apparmor.d/*
man --local-file "$root/usr/share/man/man1/agentctl-run.1.gz" | grep -e --no-sandbox >/dev/null
bash -n "$root/usr/share/bash-completion/completions/agentctl"

for pkg in "$work"/first/*.pkg; do
  step "${pkg##*/}: 7-Zip, cpio, xmllint and plistlib"
  arch=${pkg##*_} && arch=${arch%.pkg} && root=$work/pkg-$arch
  7zz x -txar -o"$root" "$pkg" >/dev/null
  component=$root/agentctl.pkg
  [ "$(xmllint --xpath 'string(//options/@hostArchitectures)' "$root/Distribution")" = "${arch/amd64/x86_64}" ] || fail "wrong hostArchitectures"
  listing=$(gzip -dc "$component/Payload" | cpio --quiet -itvn)
  [ "$(xmllint --xpath 'string(//payload/@numberOfFiles)' "$component/PackageInfo")" = "$(wc -l <<<"$listing")" ] || fail "PackageInfo miscounts the payload"
  ! awk '$3 != 0 || $4 != 0 || $1 !~ /^[d-]rw[x-]r-[x-]r-[x-]$/' <<<"$listing" | grep . || fail "those are not root's alone to change"
  ! grep -E 'ClaudeCode|agent-sensor' <<<"$listing" || fail "those do not belong in the pkg"
  gzip -dc "$component/Scripts" | cpio --quiet -itv | grep '^-rwxr-xr-x.*postinstall$' >/dev/null
  gzip -dc "$component/Payload" | cpio --quiet -idD "$root/payload"
  for program in agentctl agent-broker agent-hook agent-helper; do
    [ "$(go version -m "$root/payload/opt/agentctl/bin/$program" | grep -cE "GOOS=darwin|GOARCH=$arch")" = 2 ] || fail "$program is for another system"
  done
  python3 - "$root/payload" <<'PYTHON'
import os, plistlib, re, sys
payload = sys.argv[1]
daemon = plistlib.loads(open(payload + "/opt/agentctl/share/daemon.plist", "rb").read().replace(b"@UID@", b"501"))
assert daemon["UserName"] == "_agentctl-501" and daemon["ProgramArguments"][1:] == ["--serve-uid", "501"], daemon
assert os.access(payload + daemon["ProgramArguments"][0], os.X_OK), daemon
template = open("launchd/agent.plist", "rb").read()
agent = plistlib.loads(re.sub(rb"{{.*?}}", b"x", re.sub(rb"(?s){{range.*{{end}}", b"", template)))
assert agent["KeepAlive"] == {"SuccessfulExit": False} and agent["RunAtLoad"], agent
PYTHON
done
echo "the packages pass"
