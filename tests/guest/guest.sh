#!/bin/bash
# A Debian 12 guest with systemd, AppArmor, vsock and eBPF, under QEMU's
# software emulation and with no network.
#   guest.sh build           build the image, unless the cache has it (needs root)
#   guest.sh run DIR OUTDIR  copy DIR to /job in a throwaway guest, run /job/run.sh
#                            as root, unpack /out to OUTDIR, exit with its status
# Environment: KERNEL=6.1|6.12, TIMEOUT=seconds. Exit 125: the guest gave no result.
set -euo pipefail

packages=systemd,systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,apparmor,sudo
packages+=,openssl,curl,ca-certificates,git,jq,kmod,procps,iproute2,libcap2-bin,btrfs-progs,xfsprogs,rpm

populate() {
  local root=$1 images=$2 flavour package version unpacked
  local -a sources
  mapfile -t sources < <(apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
    'Created-By: Packages' 'Origin: Debian' | sort -u)
  [ ${#sources[@]} -gt 0 ] || { echo "no Debian apt source: run apt-get update" >&2; exit 125; }
  unshare --mount mmdebstrap --quiet --mode=root --variant=apt --include="$packages" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    bookworm "$root" "${sources[@]}"
  rm -f "$root"/etc/apt/sources.list "$root"/etc/apt/sources.list.d/* "$root"/etc/resolv.conf

  # The cloud kernels have NVMe and ext4 built in, so they boot with no initrd.
  for flavour in 6.1:linux-image-cloud-amd64 6.12:linux-image-6.12-cloud-amd64; do
    package=$(apt-cache depends "${flavour#*:}" | awk '/Depends: linux-image/ && !n++ {print $2}')
    version=${package#linux-image-}
    unpacked=$(mktemp -d) && chmod 777 "$unpacked"
    (cd "$unpacked" && apt-get -qq download "$package" && dpkg-deb -x ./*.deb x)
    mkdir -p "$root/usr/lib/modules"
    cp -a "$(find "$unpacked/x" -type d -path "*/lib/modules/$version")" "$root/usr/lib/modules/"
    cp "$unpacked/x/boot/vmlinuz-$version" "$images/vmlinuz-${flavour%%:*}"
    chroot "$root" depmod "$version"
    rm -rf "$unpacked"
  done

  echo guest >"$root/etc/hostname"
  echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
  install -m 755 /dev/stdin "$root/usr/local/sbin/guest-job" <<'JOB'
#!/bin/sh
in=/dev/disk/by-id/virtio-in out=/dev/disk/by-id/virtio-out
udevadm wait $in $out
mkdir -p /job /out && tar -xf $in -C /job --no-same-owner && cd /job
{ bash ./run.sh 2>&1; echo $? >/out/status; } >/dev/ttyS1
journalctl -b --no-pager >/out/journal
tar -cf $out -C /out . && sync $out
systemctl poweroff -ff
JOB
  cat >"$root/etc/systemd/system/guest-job.service" <<'UNIT'
[Unit]
After=basic.target apparmor.service dbus.service systemd-user-sessions.service
[Service]
ExecStart=/usr/local/sbin/guest-job
[Install]
WantedBy=multi-user.target
UNIT
  # An emulated processor on a busy host misses systemd's usual deadlines.
  printf '[Manager]\nDefaultTimeoutStartSec=600\nDefaultDeviceTimeoutSec=600\n' >>"$root/etc/systemd/system.conf"
  chroot "$root" systemctl -q enable guest-job.service
  chroot "$root" systemctl -q mask serial-getty@ttyS0.service getty@tty1.service getty-static.service \
    e2scrub_reap.service apt-daily.timer apt-daily-upgrade.timer
  chroot "$root" systemd-machine-id-setup 2>/dev/null
  touch "$root/etc/.updated" "$root/var/.updated"
}

# An image is named after its recipe, so that a changed recipe builds a new one.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/agentctl-guest
images=$cache/$({ echo "$packages"; declare -f populate; } | sha256sum | cut -c1-12)

build() (
  mkdir -p "$images"
  exec 9>"$images/lock" && flock 9
  [ ! -e "$images/root.img" ] || return 0
  rm -rf "$images/root" "$images/root.tmp"
  populate "$images/root" "$images"
  mke2fs -q -t ext4 -d "$images/root" "$images/root.tmp" 3G >/dev/null
  rm -rf "$images/root"
  mv "$images/root.tmp" "$images/root.img"
)

run() {
  local job=$1 out=$2
  build
  disks=$(mktemp -d) && trap 'rm -rf "$disks"' EXIT
  mkdir -p "$out" && rm -f "$out/status"
  tar -chf "$disks/in" -C "$job" . && truncate -s %1M "$disks/in" && truncate -s 256M "$disks/out"
  # One NVMe disk only: 6.12 numbers several in no fixed order.
  timeout --foreground "${TIMEOUT:-3600}" qemu-system-x86_64 -accel tcg -nic none -M q35 -cpu qemu64 -m 1536 \
    -nodefaults -display none -no-reboot -serial "file:$out/console" -serial "file:$out/log" \
    -kernel "$images/vmlinuz-${KERNEL:-6.1}" \
    -append 'root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 mitigations=off no_timer_check' \
    -drive "file=$images/root.img,format=raw,if=none,id=root,snapshot=on" -device nvme,drive=root,serial=root \
    -drive "file=$disks/in,format=raw,if=none,id=in" -device virtio-blk-pci,drive=in,serial=in \
    -drive "file=$disks/out,format=raw,if=none,id=out" -device virtio-blk-pci,drive=out,serial=out </dev/null || true
  tar -xf "$disks/out" -C "$out" --no-same-owner -m || true
  tr -d '\r' <"$out/log"
  [ -s "$out/status" ] || { echo "the guest gave no result; its console:" >&2; tail -30 "$out/console" >&2; exit 125; }
  exit "$(cat "$out/status")"
}

case ${1:-} in
build) build ;;
run) run "$2" "$3" ;;
*) sed -n 2,7p "$0" >&2; exit 2 ;;
esac
