"""Servers, Ray nodes, PostgreSQL and other programs, each as a process on loopback."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from facequorum.client import Client

COMMAND = (sys.executable, "-m", "facequorum.cli")


def free_port() -> int:
    """Below the range from which the system hands out ports, so that nothing else draws it before it is used."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 20_000 + secrets.randbelow(12_000))) as listener:
            return listener.getsockname()[1]


def wait_for(condition, seconds: float = 90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("What was waited for did not happen.")
        time.sleep(0.05)
    return found


def all_ended(processes) -> bool:
    def ended(process):
        with suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(ended, processes))


class Daemon:
    """A command of ours that runs until it is stopped, keeping all that it writes in `folder`."""

    def __init__(self, folder: Path, *arguments: object, command=COMMAND, **environment: str) -> None:
        folder.mkdir(exist_ok=True)
        self.log, self._command, self._arguments = folder / "serve.log", command, arguments
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("FACEQUORUM_")}
        self.env = inherited | {"XDG_STATE_HOME": str(folder)} | environment

    def launch(self, *options: object):
        """`start`, without the `wait`."""
        with self.log.open("a") as log:
            self._logged = log.tell()
            command = [*self._command, *map(str, [*self._arguments, *options])]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        return self

    def wait(self):
        try:
            wait_for(lambda: self._is_up() or self.process.poll() is not None, 600)
            if self.process.poll() is not None:
                raise RuntimeError(f"It did not start:\n{self.log.read_text()}")
        except BaseException:
            self.stop()
            raise
        return self

    def start(self, *options: object):
        return self.launch(*options).wait()

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def family(self) -> list[psutil.Process]:
        own = psutil.Process(self.process.pid)
        return [own, *own.children(recursive=True)]

    def run(self, *arguments: object, **environment: str) -> subprocess.CompletedProcess:
        """A command of the CLI, on this one's machine."""
        command = [*self._command, *map(str, arguments)]
        return subprocess.run(command, env=self.env | environment, capture_output=True, text=True, check=False)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Node(Daemon):
    """The arguments are those of `facequorum node`, from "node" on."""

    def _is_up(self) -> bool:
        return b"is in the cluster" in self.log.read_bytes()[self._logged :]


class Server(Daemon):
    """`facequorum serve`, on a free port unless `arguments` are given in place of the usual ones."""

    def __init__(self, folder: Path, *options: object, arguments=("serve", "--listen", "127.0.0.1:0"), **rest) -> None:
        super().__init__(folder, *arguments, *options, **{"FACEQUORUM_DATA": str(folder / "data")} | rest)
        self.data = Path(self.env["FACEQUORUM_DATA"])

    def launch(self, *options: object) -> "Server":
        (self.data / "address").unlink(missing_ok=True)
        return super().launch(*options)

    def client(self, **options) -> Client:
        return Client(self.address, self.token, data=self.data, **options)

    def _is_up(self) -> bool:
        with suppress(FileNotFoundError):
            self.address = (self.data / "address").read_text().strip()
            self.token = (self.data / "admin.token").read_text().strip()
            return bool(self.address)
        return False


class Postgres:
    """A PostgreSQL server of its own, on loopback. `programs` is None if it is not installed."""

    programs = next(
        (
            Path(each).resolve().parent
            for each in [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
            if each
        ),
        None,
    )

    def __enter__(self) -> "Postgres":
        self.folder, self._port, self._made = Path(tempfile.mkdtemp(dir="/tmp")), free_port(), 0
        self._how = {"cwd": "/", "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which PostgreSQL refuses to be
            shutil.chown(self.folder, "nobody")
            self._how["user"] = "nobody"
        setup = ["--no-sync", "--auth=trust", "--username=owner", "--encoding=UTF8", "--no-locale", self.folder]
        subprocess.run([self.programs / "initdb", *setup], check=True, **self._how)
        self.start()
        return self

    def start(self) -> None:
        where = ["-h", "127.0.0.1", "-p", str(self._port)]
        self.process = subprocess.Popen(
            [self.programs / "postgres", "-D", self.folder, "-F", "-k", "", *where], **self._how
        )
        wait_for(
            lambda: subprocess.run([self.programs / "pg_isready", "-U", "owner", *where], **self._how).returncode == 0
        )

    def stop(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)

    def new_database(self) -> str:
        """Gives its URL."""
        self._made += 1
        where = ["-h", "127.0.0.1", "-p", str(self._port), "-U", "owner"]
        subprocess.run([self.programs / "createdb", *where, f"faces{self._made}"], check=True, **self._how)
        return f"postgresql://owner:hidden-word@127.0.0.1:{self._port}/faces{self._made}"

    def pooler(self) -> "Program":
        """PgBouncer in front of this server, with its default settings: session mode."""
        port, settings, users = free_port(), self.folder / "pgbouncer.ini", self.folder / "pgbouncer.users"
        users.write_text('"owner" "hidden-word"\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = {users}\n"
        )
        as_user = ["--user", self._how["user"]] if "user" in self._how else []
        return Program(program("pgbouncer"), "--quiet", *as_user, settings, port=port)

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)


_SEARCH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", str(Path(sys.prefix, "mediamtx/bin"))])


def program(name: str) -> str | None:
    return shutil.which(name, path=_SEARCH)


class Program:
    """A program that can be stopped and started again on the same port."""

    def __init__(self, *command: object, port: int | None = None) -> None:
        self._command, self.port = list(map(str, command)), port

    def start(self) -> "Program":
        self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        wait_for(lambda: self.port is None or self._listening(), 30)
        return self

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    __enter__ = start

    def __exit__(self, *_: object) -> None:
        self.stop()
