"""Running a shell script in a network namespace that has only loopback, and recording where it tries to connect."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from facequorum.common.network import is_loopback

PROGRAMS = ("unshare", "ip", "strace")
UNSHARE = ("unshare", "--user", "--map-root-user", "--net", "--mount")
_SETUP = """
ip link set lo up
for name in nsswitch.conf resolv.conf; do mount --bind "$name" "/etc/$name"; done
exec strace --follow-forks --seccomp-bpf -qq --signal=none --string-limit=0 --no-abbrev --output=calls \
    --trace=connect,sendto,sendmsg,sendmmsg bash -euc "$0"
"""
_DESTINATION = re.compile(r'sin6?_port=htons\((\d+)\)[^"]*"([^"]+)"')


@dataclass(frozen=True)
class Observed:
    output: str
    destinations: set[tuple[str, int]]
    """Every address and port that any process tried to connect or send to."""
    files: set[str]
    """What is left in the home folder, which also holds the folder for temporary files."""

    @property
    def outward(self) -> set[tuple[str, int]]:
        """The destinations beyond loopback, and DNS servers anywhere."""
        return {(host, port) for host, port in self.destinations if port == 53 or not is_loopback(host)}


def run_isolated(folder: Path, script: str, seconds: float = 600, **variables: object) -> Observed:
    """The script starts in `folder`, with a new home folder and none of this process's environment variables."""
    (home := folder / "home").mkdir()
    (home / "tmp").mkdir()
    # Every name that /etc/hosts lacks then causes a DNS query, where a resolver daemon would have hidden it.
    (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    env = {name: str(value) for name, value in dict(PATH=path, HOME=home, TMPDIR=home / "tmp", **variables).items()}
    command = [*UNSHARE, "bash", "-ec", _SETUP, script]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            output, _ = process.communicate(timeout=seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, script, output)
    found = _DESTINATION.findall((folder / "calls").read_text())
    return Observed(
        output.decode(),
        {(host.removeprefix("::ffff:"), int(port)) for port, host in found},
        {str(each.relative_to(home)) for each in home.rglob("*") if each.is_file()},
    )
