"""The install script, for real, on a copy-on-write view of this machine's own folders."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
SCRIPT = """
set -eu
mount -t tmpfs scratch "$1"
cd "$1"
for folder in /etc /opt /var /usr/local; do
    mkdir -p "upper$folder" "work$folder"
    mount -t overlay view -o "lowerdir=$folder,upperdir=upper$folder,workdir=work$folder" "$folder"
done
mount -t tmpfs no-systemd /run
mkdir clone
(cd "$2" && git ls-files -zco --exclude-standard | tar --null --ignore-failed-read -cT -) | tar -xC clone
exec 3>&1 >&2

mkdir clone/deploy/line1.state
echo '{"held_by": "a stop"}' > clone/deploy/line1.state/switches.json
clone/deploy/install.sh --no-openvino clone/deploy/line.toml
grep -q "a stop" /var/lib/pickline/line1/switches.json
first=$(readlink /opt/pickline/current)
echo "# the plant's own" >> /etc/pickline/line1.toml
as_the_line() { setpriv --reuid pickline-line1 --regid pickline-line1 --init-groups env -C / HOME=/nonexistent "$@"; }
pickline disarm clone/deploy/line.toml
grep -q "the user" /var/lib/pickline/line1/switches.json
as_the_line pickline arm /etc/pickline/line1.toml
echo history > /var/lib/pickline/line1/journal.sqlite
clone/deploy/install.sh --no-openvino clone/deploy/line.toml
[ "$(readlink /opt/pickline/current)" = "$first" ]

sed -i 's/^version = .*/version = "99.0"/' clone/pyproject.toml
clone/deploy/install.sh --no-openvino
[ "$(readlink /opt/pickline/current)" != "$first" ]
ls /opt/pickline/current/lib/*/site-packages/pickline-99.0.dist-info
[ ! -e /opt/pickline/current/lib/*/site-packages/torch ]
ls /opt/pickline/current/lib/*/site-packages/cv2/data/haarcascade_eye.xml /etc/sysctl.d/10-pickline.conf
stat -c %a /etc/pickline/line1.toml >&3
as_the_line pickline demo --seconds 3 --json >&3

clone/deploy/install.sh --uninstall
for gone in /opt/pickline /etc/sysctl.d/10-pickline.conf /usr/local/bin/pickline /etc/systemd/system/pickline@*; do
    [ ! -e $gone ]
done
tail -qn1 /etc/pickline/line1.toml /var/lib/pickline/line1/journal.sqlite >&3
"""


def test_it_installs_twice_upgrades_runs_the_demo_and_uninstalls_with_config_and_journal_kept(tmp_path):
    as_root = [] if os.geteuid() == 0 else ["sudo", "-nE"]
    command = [*as_root, "unshare", "--mount", "bash", "-c", SCRIPT, "test", tmp_path, ROOT]
    environment = os.environ | {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]
    mode, demo, *kept = result.stdout.splitlines()
    assert (mode, kept) == ("640", ["# the plant's own", "history"])
    assert json.loads(demo)["grasps"]["picked"] > 0
