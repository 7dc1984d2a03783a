# A confined run, and its undo, with the workspace and the home on each kind of file system.
install_package
add_user alice
home=/home/alice

# attach KIND DIR: mounts a new, empty file system for alice.
attach() {
  local backing
  backing=$(mktemp -d -p /var/tmp) && mkdir -p "$2" || return
  case $1 in
  tmpfs) mount -t tmpfs tmpfs "$2" ;;
  overlayfs) mkdir "$backing"/{lower,upper,work} &&
    mount -t overlay overlay -o "lowerdir=$backing/lower,upperdir=$backing/upper,workdir=$backing/work" "$2" ;;
  *) truncate -s 400M "$backing/disk" && "mkfs.$1" -q "$backing/disk" >/dev/null && mount -o loop "$backing/disk" "$2" ;;
  esac && install -d -o alice -g alice "$2" "$home/project"
}

install -m 755 /dev/stdin /usr/local/bin/round-trip <<'SCRIPT'
#!/bin/bash -e
listing() { find . -path ./.git -prune -o -printf '%p %y %m %l\n' -type f -exec md5sum {} \; | sort; }
git init -q && mkdir -p src ~/.cache/tool && echo warm >~/.cache/tool/entry
echo code >src/a.c && echo notes >notes && ln notes linked && ln -s notes shortcut && seq 20000 >big
git add src && git -c user.name=a -c user.email=a@example.test commit -qm one
before=$(listing)
agentctl run -- sh -ec 'grep -q warm ~/.cache/tool/entry; echo new >~/.cache/tool/added
  echo more >>big; rm notes shortcut; mv src lib; chmod 600 lib/a.c; mkdir out; echo x >out/x
  git add -A; git -c user.name=a -c user.email=a@example.test commit -qm two'
[ "$(listing)" != "$before" ]
agentctl audit log --json | grep -q '"confined":true'
agentctl undo --yes
diff <(echo "$before") <(listing)
[ ! -e ~/.cache/tool/added ]
git fsck --no-dangling
[ "$(git log --format=%s)" = one ]
agentctl service stop
SCRIPT

for kind in btrfs xfs overlayfs tmpfs; do
  for dir in "$home" "$home/project"; do
    must "mount $kind at $dir" attach $kind "$dir"
    check "$kind at $dir: a confined run works, and undo takes it back" as alice round-trip
    umount -l "$dir"
  done
done
