#!/bin/busybox sh
# The first process of a guest in QEMU. It prepares what run.sh needs.
set -e

# The initramfs is a mount without a parent, on which pivot_root fails. A bind mount of it has one.
if [ "$1" != moved ]; then
    busybox mkdir /.root
    busybox mount --bind / /.root
    cd /.root
    busybox mount --move . /
    exec busybox chroot . /init moved
fi

# If this process ended the kernel would panic, which would pass for a finding.
trap 'busybox poweroff -f' EXIT
/bin/busybox --install -s /.busybox
PATH=/.busybox

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts
mount -t devpts devpts /dev/pts

# insmod fails on a module for hardware that the emulator lacks; one that matters is missed later.
for module in /.kverdict/modules/*; do
    [ ! -e "$module" ] || insmod "$module" || true
done

# Waits for a device, which appears some time after its driver.
await() {
    tries=0
    until $1; do
        tries=$((tries + 1))
        [ $tries -lt 300 ] || { echo "kverdict: $2" >&2; exit 1; }
        sleep 0.05
    done
}

find_ports() {
    for port in /sys/class/virtio-ports/*; do
        if [ -e "$port/name" ] && read -r name <"$port/name"; then
            eval "port_$name=/dev/${port##*/}"
        fi
    done
    [ "$port_stdout" ] && [ "$port_stderr" ] && [ "$port_files" ] && [ "$port_status" ] && [ "$port_notes" ]
}

await find_ports "the kernel needs VIRTIO_PCI and VIRTIO_CONSOLE, built in or as modules"
exec 3>"$port_stdout" 4>"$port_stderr" 5>"$port_files" 6>"$port_status"

. /.kverdict/settings
. /.kverdict/mounts
# The command writes to this port itself, since a relay might not get to run before a crash.
[ -z "$takes_notes" ] || ln -s "$port_notes" /.kverdict/notes
if [ "$disk_type" ]; then
    await "test -b /dev/vda" "the kernel needs VIRTIO_BLK, built in or as a module"
    mount_type "$disk_type" /dev/vda /.kverdict/disk || refuse_mount "$disk_type"
fi
. /.kverdict/run
