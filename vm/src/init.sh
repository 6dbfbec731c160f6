#!/bin/busybox sh
# The guest's first process. If it fails the kernel panics, which ends QEMU.
set -e

# The initramfs is a mount without a parent, on which pivot_root fails. A bind mount of it has one.
if [ $# = 0 ]; then
    busybox mkdir /.root
    busybox mount --bind / /.root
    cd /.root
    busybox mount --move . /
    exec busybox chroot . /init moved
fi

busybox mkdir -p /dev /etc /out /proc /run /sys /tmp /.busybox
busybox chmod 755 /
busybox chmod 1777 /out /tmp
/bin/busybox --install -s /.busybox
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/.busybox
printf 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >/etc/group

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd

# insmod fails on a module for hardware that the emulator lacks; one that matters is missed later.
for module in /.module-*; do
    [ ! -e "$module" ] || insmod "$module" || true
done

# The ports appear some time after their driver.
port() {
    until found=$(grep -lsx "$1" /sys/class/virtio-ports/*/name); do sleep 0.05; done
    found=${found%/name}
    echo "/dev/${found##*/}"
}
output=$(port output)
results=$(port results)

code=0
sh /.command </dev/null >"$output" 2>&1 || code=$?
tar -c -C /out . >"$results"
echo "$code" >"$(port code)"
poweroff -f
