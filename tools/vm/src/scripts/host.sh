# Gives a command the files of a guest on the running kernel. This runs in new mount, pid and network
# namespaces, with the archive, the disk and the channels of run.sh as its arguments.
set -e
archive=$1 disk=$2
exec 3>"$3" 4>"$4" 5>"$5" 6>"$6"

cd /
/bin/busybox mount -t tmpfs -o mode=755 tmpfs /tmp
/bin/busybox cp /bin/busybox /tmp/busybox
# The archive's names are absolute, so it is unpacked where no other root can be reached.
EXTRACT_UNSAFE_SYMLINKS=1 /bin/busybox chroot /tmp /busybox cpio -i -m <"$archive" 2>/dev/null
/bin/busybox rm /tmp/busybox
cd /tmp

. ./.kverdict/settings
. ./.kverdict/mounts
[ -z "$disk_type" ] || mount_type "$disk_type" "$disk" .kverdict/disk loop || refuse_mount "$disk_type"
/bin/busybox mount -t proc proc proc
# These would change the real machine.
for control in proc/sys proc/sysrq-trigger; do
    if [ -e $control ]; then
        /bin/busybox mount --bind $control $control
        /bin/busybox mount -o remount,bind,ro $control
    fi
done
/bin/busybox mount -t sysfs -o ro sysfs sys
/bin/busybox mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
    /bin/busybox cp -a /dev/$device dev
done
if [ -n "$disk_type" ]; then
    /bin/busybox cp -a "$(/bin/busybox awk '$2 == "/tmp/.kverdict/disk" { print $1 }' proc/mounts)" dev/vda
    # The loop device would else go with the first unmount.
    exec 8<dev/vda
fi

/bin/busybox pivot_root . .
/bin/busybox umount -l .
cd /
/bin/busybox --install -s /.busybox
PATH=/.busybox
. /.kverdict/run
