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
sysctls=/etc/sysctl.d/10-pickline.conf
python=${PYTHON:-/usr/bin/python3}

fail() { echo "$1" >&2; exit 1; }
booted() { [ -d /run/systemd/system ]; }

uninstall() {
    if booted; then systemctl stop 'pickline@*'; fi
    rm -rf "$home" /var/cache/pickline
    rm -f "$unit" "$rules" "$sysctls" /usr/local/bin/pickline /etc/systemd/system/*.wants/pickline@*.service
    if booted; then systemctl daemon-reload; fi
    echo "Removed. The configs in /etc/pickline, the journals in /var/lib/pickline and the lines' users stay."
}

system_packages() {
    local wanted=(python3-venv python3-gi gir1.2-gst-plugins-base-1.0 gir1.2-aravis-0.8
        gstreamer1.0-plugins-base gstreamer1.0-plugins-good)
    if [ -e /etc/nv_tegra_release ]; then wanted+=(python3-libnvinfer gstreamer1.0-plugins-bad nvidia-l4t-gstreamer); fi
    if grep -qs '^# R36' /etc/nv_tegra_release; then wanted+=(nvidia-l4t-dla-compiler); fi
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
        # JetPack 6's other Python packages need numpy 1.
        if grep -q '^# R36' /etc/nv_tegra_release; then extras=('numpy<2'); fi
    elif [ "$openvino" = yes ] && [ "$(uname -m)" = x86_64 ]; then
        extras=(openvino)
    fi
    release=$home/$({ cat "$wheel" "$here/constraints.txt"; "$python" -V; echo "${extras[*]}"; } | sha256sum | cut -c1-12)
    if [ ! -e "$release/complete" ]; then
        rm -rf "$release"
        # TensorRT and PyGObject come from the system.
        "$python" -m venv --without-pip --system-site-packages "$release"
        "$scratch/tools/bin/pip" --python "$release/bin/python" install --quiet --ignore-installed \
            --constraint "$here/constraints.txt" "${wheel}[opcua]" "${extras[@]}"
        "$release/bin/pickline" --help >/dev/null
        if [ -e /etc/nv_tegra_release ]; then "$release/bin/python" -c 'import tensorrt, cuda.bindings.runtime'; fi
        touch "$release/complete"
    fi
    previous=$(readlink "$home/current" || true)
    if [ "$previous" != "$release" ]; then
        for config in /etc/pickline/*.toml; do
            if [ -e "$config" ]; then rehearse "$release" "$config"; fi
        done
        ln -sfn "$release" "$home/next"
        mv -T "$home/next" "$home/current"
        if booted; then systemctl try-restart 'pickline@*' || echo "See why with: journalctl -u 'pickline@*'"; fi
        for old in "$home"/????????????; do
            if [ "$old" != "$release" ] && [ "$old" != "$previous" ]; then rm -rf "$old"; fi
        done
    fi
    ln -sfn "$home/current/bin/pickline" /usr/local/bin/pickline
}

# The new version must read a line's config and have its engines before the line is restarted on it.
rehearse() {
    local user cache
    user=pickline-$(basename "$2" .toml)
    cache=/var/cache/pickline/$(basename "$2" .toml)
    id "$user" >/dev/null 2>&1 || return 0
    install -d /var/cache/pickline
    install -d -m 750 -o "$user" -g "$user" "$cache"
    runuser -u "$user" -- env -C / HOME="$cache" CACHE_DIRECTORY="$cache" "$1/bin/pickline" engines "$2" >/dev/null ||
        fail "The new version cannot run $2, so the old one stays."
}

name_of() {
    "$home/current/bin/python" - "$1" "$scratch" <<'PYTHON'
import pathlib, re, shutil, sys
from pickline.config.file import read_config
from pickline.errors import PicklineError
file = pathlib.Path(sys.argv[1]).resolve()
try:
    config = read_config(file)
except PicklineError as error:
    sys.exit(str(error))
moved = config if file.parent == pathlib.Path("/etc/pickline") else read_config(pathlib.Path(shutil.copy(file, sys.argv[2])))
if config != moved or re.search(r'[?&]\w+_file=[^/]|"(/home|/root)/', config.model_dump_json()):
    sys.exit(f"{file} is copied to /etc/pickline, so give each file in it by its whole path, outside /home.")
if config.state_dir not in (None, f"/var/lib/pickline/{config.name}"):
    sys.exit(f"{file}: a service keeps its state in /var/lib/pickline/{config.name}. Move it there, and take state_dir out.")
print(config.name)
PYTHON
}

add_line() {
    local name user config group earlier
    name=$(name_of "$1")
    [[ $name =~ ^[a-z0-9_-]{1,23}$ ]] || fail "$1: a service's name has up to 23 of a-z, 0-9, _ and -, and this is $name."
    user=pickline-$name
    config=/etc/pickline/$name.toml
    id "$user" >/dev/null 2>&1 || useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin "$user"
    for group in video render dialout; do
        if getent group "$group" >/dev/null; then usermod --append --groups "$group" "$user"; fi
    done
    install -d /etc/pickline /var/lib/pickline
    # A line that has been run by hand brings its journal, and any hold.
    earlier=$(dirname "$(readlink -f "$1")")/$name.state
    if [ -d "$earlier" ] && [ ! -e "/var/lib/pickline/$name" ]; then
        flock --nonblock "$earlier" cp -r "$earlier" "/var/lib/pickline/$name" || fail "$name is running by hand. Stop it first."
        chown -R "$user:$user" "/var/lib/pickline/$name"
    fi
    install -d -m 750 -o "$user" -g "$user" "/var/lib/pickline/$name"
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
install -D -m 644 "$here/10-pickline.conf" "$sysctls"
if booted; then
    systemctl daemon-reload
    systemctl restart systemd-sysctl || echo "A GigE camera needs $sysctls, which takes effect at the next boot."
    udevadm control --reload
    udevadm trigger --action=add --subsystem-match=tty --subsystem-match=usb-serial --subsystem-match=usb
fi
install_release
for file in "$@"; do add_line "$file"; done
echo "pickline is installed in $home/current."
