"""Real database servers for tests and benchmarks: on loopback, on a free port, with no Docker and no root.

MySQL and PostgreSQL are installed from conda-forge on first use. conda-forge has no MariaDB server, so that one must be
on the machine already. Run this module to get a MySQL to play with.
"""

import asyncio
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

MYSQL_PACKAGE = ("mysql-server", os.environ.get("STAGEPOST_TEST_MYSQL_VERSION", "9.6.0"))
POSTGRESQL_PACKAGE = ("postgresql", "18.6")

HOST = "127.0.0.1"
USER = "tester"
# Unlike any other word in a log, so that a test can assert that it never leaks.
PASSWORD = "Loopback-7f3a9c"

PATIENCE_SECONDS = 120
WINDOWS = sys.platform == "win32"
ROOT = not WINDOWS and os.geteuid() == 0

Command = Sequence[str | Path]


class ServerError(RuntimeError):
    """A server could not be installed or started."""


def cache_folder() -> Path:
    """Where downloads and initialised data directories are kept. STAGEPOST_TEST_CACHE moves it."""
    # Root's servers run as nobody, who can't see into root's home.
    default = platformdirs.site_cache_path if ROOT else platformdirs.user_cache_path
    folder = Path(os.environ.get("STAGEPOST_TEST_CACHE") or default("stagepost-tests", appauthor=False)).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """A folder in the cache that `build` creates once, however many processes ask for it at the same time."""
    folder = cache_folder() / name
    # Conda packages embed their own path, so a marker stands in for building elsewhere and renaming.
    complete = folder.with_name(f"{name}.complete")
    with FileLock(folder.with_name(f"{name}.lock")):
        if not (complete.exists() and folder.exists()):
            complete.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            complete.touch()
    return folder


def conda_prefix(package: str, version: str) -> Path:
    """The folder that holds a conda-forge package and all that it depends on."""

    async def install(prefix: Path) -> None:
        import rattler

        try:
            machine = rattler.VirtualPackage.detect()
            records = await rattler.solve(["conda-forge"], [f"{package} =={version}"], virtual_packages=machine)
            await rattler.install(records, prefix, show_progress=False)
        except Exception as error:  # rattler's errors share no narrower base class
            raise ServerError(f"Could not install {package} {version} from conda-forge: {error}") from error

    return cached(f"{package}-{version}", lambda prefix: asyncio.run(install(prefix)))


class Server:
    """One server process and its folder. The subclasses hold what differs between products."""

    name: str
    scheme: str
    host = HOST
    user = USER
    password = PASSWORD

    def __init__(self, program: Path, folder: Path, *, durable: bool) -> None:
        self.program = program
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "server.log"
        self.durable = durable
        self.port = _free_port()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        """The administrator's URL, without a database."""
        return f"{self.scheme}://{self.user}:{self.password}@{self.host}:{self.port}"

    @property
    def processor_seconds(self) -> float:
        import psutil

        assert self._process
        return float(sum(psutil.Process(self._process.pid).cpu_times()[:2]))

    def connect(self, database: str | None = None) -> Any:
        """A DB-API connection as the administrator, in autocommit mode."""
        raise NotImplementedError

    def drop_database(self, name: str) -> None:
        """Drop a database, even while connections to it are open."""
        raise NotImplementedError

    @contextmanager
    def database(self, name: str) -> Iterator[str]:
        """Create an empty database, yield its URL, and drop it."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{self.url}/{name}"
        finally:
            self.drop_database(name)

    def start(self) -> None:
        """Start the server, and wait until it accepts a login."""
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command(), cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **_unprivileged()
            )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if self._answers():
                return
            time.sleep(0.05)
        self.stop()
        ending = self.log.read_text(encoding="utf-8", errors="replace")[-2000:]
        raise ServerError(f"{self.name} did not start. Its log ends:\n{ending}")

    def stop(self, *, keep_data: bool = True) -> None:
        """Stop the server. Without `keep_data` it skips the clean shutdown, which takes seconds."""
        process, self._process = self._process, None
        if process is None or process.poll() is not None:
            return
        try:
            self._interrupt(process, keep_data=keep_data)
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE_SECONDS)
        finally:
            process.kill()
            process.wait()

    def restart(self) -> None:
        """Drop every connection, and come back on the same port with the same data."""
        self.stop()
        self.start()

    def _initialise(self) -> None:
        raise NotImplementedError

    def _command(self) -> Command:
        raise NotImplementedError

    def _answers(self) -> bool:
        raise NotImplementedError

    def _interrupt(self, process: subprocess.Popen[bytes], *, keep_data: bool) -> None:
        raise NotImplementedError

    def _run(self, command: Command) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
            **_unprivileged(),
        )
        if done.returncode:
            raise ServerError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")
        return str(done.stdout)

    def _prepare_data(self) -> None:
        """Copy a data directory from the cache, because initialising one takes seconds."""

        def build(template: Path) -> None:
            self._initialise()
            shutil.move(self.data, template)

        hand_over(self.folder)
        identity = self._run([self.program, "--version"]) + self.user + self.password
        digest = hashlib.sha256(identity.encode("utf-8")).hexdigest()[:12]
        shutil.copytree(cached(f"{self.name.lower()}-data-{digest}", build), self.data)
        hand_over(self.folder)


class MySQL(Server):
    name = "MySQL"
    scheme = "mysql"

    def connect(self, database: str | None = None) -> Any:
        import pymysql

        return pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self.password,
            database=database,
            charset="utf8mb4",
            autocommit=True,
        )

    def drop_database(self, name: str) -> None:
        import pymysql

        with self.connect() as connection, connection.cursor() as cursor:
            # An open transaction would hold the drop back: for a year, by default.
            cursor.execute("SET SESSION lock_wait_timeout = 30")
            cursor.execute("SELECT id FROM information_schema.processlist WHERE db = %s", [name])
            for (session,) in cursor.fetchall():
                with suppress(pymysql.MySQLError):  # it has just ended by itself
                    cursor.execute(f"KILL {session}")
            cursor.execute(f"DROP DATABASE IF EXISTS {name}")

    def _initialise(self) -> None:
        self._run([self.program, "--no-defaults", "--initialize-insecure", f"--datadir={self.data}"])

    def _command(self) -> Command:
        accounts = self.folder / "accounts.sql"
        accounts.write_text(
            f"CREATE USER IF NOT EXISTS '{self.user}'@'%' IDENTIFIED BY '{self.password}';\n"
            f"GRANT ALL ON *.* TO '{self.user}'@'%' WITH GRANT OPTION;\n"
            f"ALTER USER 'root'@'localhost' IDENTIFIED BY '{self.password}';\n",
            encoding="utf-8",
        )
        hand_over(accounts)
        return [
            self.program,
            "--no-defaults",
            f"--datadir={self.data}",
            f"--init-file={accounts}",
            f"--bind-address={self.host}",
            f"--port={self.port}",
            # Relative to the data directory, since a socket's path is limited to about 100 bytes.
            "--socket=server.sock",
            "--pid-file=server.pid",
            *(["--console"] if WINDOWS else []),
            *self._options(),
        ]

    def _options(self) -> list[str]:
        # On Windows a monitor process would stand between us and the server.
        always = ["--mysqlx=OFF", *(["--no-monitor"] if WINDOWS else [])]
        fast = ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=OFF"]
        if not WINDOWS:
            fast.append("--innodb-flush-method=nosync")
        return always if self.durable else always + fast

    def _answers(self) -> bool:
        import pymysql

        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def _interrupt(self, process: subprocess.Popen[bytes], *, keep_data: bool) -> None:
        if keep_data:
            process.terminate()
        else:
            process.kill()


class MariaDB(MySQL):
    name = "MariaDB"

    def _initialise(self) -> None:
        # The Windows installer is another program, which knows neither option.
        before, after = ([], []) if WINDOWS else (["--no-defaults"], ["--skip-test-db", "--skip-name-resolve"])
        self._run([_installed_mariadb("mariadb-install-db"), *before, f"--datadir={self.data}", *after])

    def _options(self) -> list[str]:
        fast = ["--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=OFF", "--debug-no-sync"]
        return [] if self.durable else fast


class PostgreSQL(Server):
    name = "PostgreSQL"
    scheme = "postgresql"

    def connect(self, database: str | None = None) -> Any:
        import psycopg

        return psycopg.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self.password,
            dbname=database or "postgres",
            client_encoding="utf8",
            connect_timeout=10,
            autocommit=True,
        )

    def drop_database(self, name: str) -> None:
        with self.connect() as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def _initialise(self) -> None:
        password = self.folder / "password"
        password.write_text(self.password, encoding="utf-8")
        hand_over(password)
        login = [f"--username={self.user}", f"--pwfile={password}", "--auth=scram-sha-256"]
        self._run([self.program.with_stem("initdb"), *login, "--encoding=UTF8", "--locale=C", "--no-sync", self.data])

    def _command(self) -> Command:
        settings = [f"listen_addresses={self.host}", f"port={self.port}", "unix_socket_directories=", "timezone=UTC"]
        if not self.durable:
            settings += ["fsync=off", "synchronous_commit=off", "full_page_writes=off"]
        return [self.program, "-D", self.data, *(f"--{setting}" for setting in settings)]

    def _answers(self) -> bool:
        import psycopg

        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def _interrupt(self, process: subprocess.Popen[bytes], *, keep_data: bool) -> None:
        # TERM would wait for every client to leave, and pg_ctl can deliver the other signals on Windows too.
        with suppress(ServerError):  # Ctrl+C reaches the server as well, so it may be gone already
            self._run([self.program.with_stem("pg_ctl"), "kill", "INT" if keep_data else "QUIT", str(process.pid)])


def mysql(*, durable: bool = False) -> AbstractContextManager[Server]:
    """Run an empty MySQL. `durable` keeps the server's own settings for fsync and the binary log."""
    return _running(MySQL, _conda_program(MYSQL_PACKAGE, "mysqld"), durable=durable)


def mariadb(*, durable: bool = False) -> AbstractContextManager[Server]:
    """Run an empty MariaDB, from the programs on this machine. `durable` keeps its own settings for fsync."""
    return _running(MariaDB, _installed_mariadb("mariadbd"), durable=durable)


def postgresql(*, durable: bool = False) -> AbstractContextManager[Server]:
    """Run an empty PostgreSQL. `durable` keeps the server's own settings for fsync."""
    return _running(PostgreSQL, _conda_program(POSTGRESQL_PACKAGE, "postgres"), durable=durable)


@contextmanager
def _running(product: type[Server], program: Path, *, durable: bool) -> Iterator[Server]:
    # Root's own temporary folder may be closed to nobody.
    parent = cache_folder() if ROOT else None
    with tempfile.TemporaryDirectory(prefix="stagepost-server-", dir=parent, ignore_cleanup_errors=True) as folder:
        server = product(program, Path(folder), durable=durable)
        try:
            server._prepare_data()
            server.start()
            yield server
        finally:
            server.stop(keep_data=False)


def _conda_program(package: tuple[str, str], name: str) -> Path:
    prefix = conda_prefix(*package)
    return prefix / "Library" / "bin" / f"{name}.exe" if WINDOWS else prefix / "bin" / name


def _installed_mariadb(name: str) -> Path:
    # Debian keeps the server in /usr/sbin, which only root has on PATH.
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if found is None:
        raise ServerError(
            f"{name} is not on PATH. Install MariaDB: on Debian, mariadb-server-core and mariadb-client-core."
        )
    return Path(found)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _unprivileged() -> dict[str, Any]:
    """Arguments for `subprocess` that give up root, which the servers refuse to run as."""
    if not ROOT:
        return {}
    import pwd

    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def hand_over(path: Path) -> None:
    """Give a file, or a folder and its contents, to the user that the servers run as."""
    if owner := _unprivileged():
        for entry in [path, *path.rglob("*")]:
            os.chown(entry, owner["user"], owner["group"], follow_symlinks=False)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting MySQL. The first run downloads it.", file=sys.stderr)
    try:
        with mysql() as server:
            with server.connect() as connection, connection.cursor() as cursor:
                cursor.execute("CREATE DATABASE stagepost")
            print(f"{server.url}/stagepost", flush=True)
            print("Ctrl+C stops it and deletes its data.", file=sys.stderr)
            while True:
                time.sleep(3600)
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
    except ServerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
