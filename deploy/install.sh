#!/usr/bin/env bash
# Installs or upgrades pickline from this clone, and runs each line that is given as a service.
set -euo pipefail
umask 022

usage="Usage: sudo $0 [--no-openvino] [LINE.toml]...
       sudo $0 --uninstall"
here=$(dirname "$(readlink -f "$0")")
home=/opt/pickline
unit=/etc/systemd/system/pickline@.service
rules=/etc/udev/rules.d/70-pickline.rules
python=${PYTHON:-/usr/bin/python3}

fail() { echo "$1" >&2; exit 1; }
booted() { [ -d /run/systemd/system ]; }

uninstall() {
    if booted; then systemctl stop 'pickline@*'; fi
    rm -rf "$home" /var/cache/pickline
    rm -f "$unit" "$rules" /usr/local/bin/pickline /etc/systemd/system/*.wants/pickline@*.service
    if booted; then systemctl daemon-reload; fi
    echo "Removed. The configs in /etc/pickline, the journals in /var/lib/pickline and the lines' users stay."
}

system_packages() {
    local wanted=(python3-venv python3-gi gir1.2-gst-plugins-base-1.0 gir1.2-aravis-0.8
        gstreamer1.0-plugins-base gstreamer1.0-plugins-good)
    if [ -e /etc/nv_tegra_release ]; then wanted+=(python3-libnvinfer gstreamer1.0-plugins-bad); fi
    if [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${wanted[@]}" 2>&1 | sort -u)" != installed ]; then
        apt-get update
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${wanted[@]}"
    fi
}

# Each version has a folder of its own, so a failed upgrade leaves the old one running.
install_release() {
    local wheel extras=() release
    "$python" -m venv "$scratch/tools"
    "$scratch/tools/bin/pip" install --quiet 'pip>=23'
    "$scratch/tools/bin/pip" wheel --quiet --no-deps --wheel-dir "$scratch" "$here/.."
    wheel=$(echo "$scratch"/pickline-*.whl)
    if [ -e /etc/nv_tegra_release ]; then
        # JetPack 6 has CUDA 12.6, and its other Python packages need numpy 1.
        if grep -q '^# R36' /etc/nv_tegra_release; then extras=('cuda-python==12.6.*' 'numpy<2'); else extras=('cuda-bindings==13.*'); fi
    elif [ "$openvino" = yes ] && [ "$(uname -m)" = x86_64 ]; then
        extras=(openvino)
    fi
    release=$home/$({ cat "$wheel" "$here/constraints.txt"; "$python" -V; echo "${extras[*]}"; } | sha256sum | cut -c1-12)
    if [ ! -e "$release/complete" ]; then
        rm -rf "$release"
        # TensorRT and PyGObject come from the system.
        "$python" -m venv --without-pip --system-site-packages "$release"
        "$scratch/tools/bin/pip" --python "$release/bin/python" install --quiet --ignore-installed \
            --constraint "$here/constraints.txt" "$wheel" "${extras[@]}"
        find "$release/lib" -type d -name tests -prune -exec rm -rf {} +
        "$release/bin/pickline" --help >/dev/null
        touch "$release/complete"
    fi
    previous=$(readlink "$home/current" || true)
    if [ "$previous" != "$release" ]; then
        for config in /etc/pickline/*.toml; do
            if [ -e "$config" ]; then name_of "$release" "$config" >/dev/null; fi
        done
        ln -sfn "$release" "$home/next"
        mv -T "$home/next" "$home/current"
        if booted; then systemctl try-restart 'pickline@*'; fi
        for old in "$home"/????????????; do
            if [ "$old" != "$release" ] && [ "$old" != "$previous" ]; then rm -rf "$old"; fi
        done
    fi
    ln -sfn "$home/current/bin/pickline" /usr/local/bin/pickline
}

name_of() {
    "$1/bin/python" - "$2" <<'PYTHON'
import pathlib, sys
from pickline.daemon.config_file import load_config
from pickline.errors import PicklineError
try:
    print(load_config(pathlib.Path(sys.argv[1])).name)
except PicklineError as error:
    sys.exit(str(error))
PYTHON
}

add_line() {
    local name user config group
    name=$(name_of "$home/current" "$1")
    [[ $name =~ ^[a-z0-9_-]{1,23}$ ]] || fail "$1: a service's name has up to 23 of a-z, 0-9, _ and -, and this is $name."
    user=pickline-$name config=/etc/pickline/$name.toml
    id "$user" >/dev/null 2>&1 || useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin "$user"
    for group in video render dialout; do
        if getent group "$group" >/dev/null; then usermod --append --groups "$group" "$user"; fi
    done
    install -d /etc/pickline /var/lib/pickline
    install -d -m 750 -o "$user" -g "$user" "/var/lib/pickline/$name"
    [ -e "/etc/pickline/$name.state" ] || ln -sfn "/var/lib/pickline/$name" "/etc/pickline/$name.state"
    if [ ! -e "$config" ]; then
        install -m 640 -g "$user" "$1" "$config"
    elif ! cmp --silent "$1" "$config"; then
        echo "$config exists, and is left as it is. Edit it there, then: systemctl restart pickline@$name"
    fi
    if booted; then
        echo "Starting pickline@$name. On a Jetson, the first start takes minutes."
        systemctl enable --now "pickline@$name" || fail "See why with: journalctl -u pickline@$name"
    else
        echo "systemd is not running here. Where it is: systemctl enable --now pickline@$name"
    fi
}

case ${1:-} in -h | --help) echo "$usage"; exit ;; esac
[ "$(id -u)" = 0 ] || fail "$usage"
if [ "${1:-}" = --uninstall ]; then uninstall; exit; fi
openvino=yes
if [ "${1:-}" = --no-openvino ]; then openvino=no; shift; fi
for file in "$@"; do [ -f "$file" ] || fail "There is no config $file.
$usage"; done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
system_packages
install -D -m 644 "$here/pickline@.service" "$unit"
install -D -m 644 "$here/70-pickline.rules" "$rules"
if booted; then
    systemctl daemon-reload
    udevadm control --reload
    udevadm trigger --action=add --subsystem-match=tty --subsystem-match=usb-serial --subsystem-match=usb
fi
install_release
for file in "$@"; do add_line "$file"; done
echo "pickline is installed in $home/current."
