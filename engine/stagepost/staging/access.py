"""Opening a store: one writer at a time, and readers who work on a copy of the manifest and block nobody."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from filelock import FileLock, Timeout

from stagepost.contract.model import Contract
from stagepost.core.errors import StagepostError
from stagepost.core.names import string
from stagepost.staging.engine import memory_bytes, start_engine
from stagepost.staging.store import Store

WAIT_SECONDS = 5.0


@dataclass(frozen=True)
class Paths:
    contract: Contract

    @property
    def folder(self) -> Path:
        return self.contract.project / "staging" / self.contract.name

    @property
    def manifest(self) -> Path:
        return self.folder.with_name(f"{self.contract.name}.duckdb")

    @property
    def before_run(self) -> Path:
        """The manifest as it was when the running job began, for those who read meanwhile."""
        return self.folder / ".before-run.duckdb"

    def lock(self) -> FileLock:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.with_name(f"{self.contract.name}.lock"), thread_local=False)


@contextmanager
def locked(contract: Contract) -> Iterator[None]:
    lock = Paths(contract).lock()
    try:
        lock.acquire(timeout=WAIT_SECONDS)
    except Timeout:
        raise StagepostError(f"Another run of '{contract.name}' is in progress. Try again when it has ended.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def write_store(contract: Contract, *, from_source: bool = False) -> Iterator[Store]:
    """The store, locked. A job that reads the source gets an empty store in place of one that holds sample data."""
    paths = Paths(contract)
    with locked(contract), ExitStack() as opened:
        scratch = paths.folder / ".work"
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True, exist_ok=True)
        opened.callback(shutil.rmtree, scratch, ignore_errors=True)
        # Windows refuses the copy while another program holds the file, and opening it then says which.
        with suppress(PermissionError):
            _copy(paths.manifest, paths.before_run)
        opened.callback(_remove, paths.before_run)
        store = _open(contract, paths.manifest, scratch)
        opened.callback(lambda: store.close())
        if from_source and _must_start_afresh(store):
            store.close()
            _remove(paths.manifest)
            shutil.rmtree(paths.folder)
            scratch.mkdir(parents=True)
            store = _open(contract, paths.manifest, scratch)
        yield store


@contextmanager
def read_store(contract: Contract, *, or_empty: bool = False, from_source: bool = False) -> Iterator[Store]:
    """The store through a private copy of its manifest, so that nothing done with it changes the real one."""
    paths = Paths(contract)
    with TemporaryDirectory(prefix="stagepost-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder) / "stagepost_store.duckdb"
        if not _snapshot(paths, copy) and not or_empty:
            raise StagepostError(f"Nothing is staged for '{contract.name}' yet. Run: stagepost ingest {contract.name}")
        store = _open(contract, copy, Path(folder))
        try:
            if from_source and _must_start_afresh(store):
                store.close()
                _remove(copy)
                store = _open(contract, copy, Path(folder))
            yield store
        finally:
            store.close()


def _must_start_afresh(store: Store) -> bool:
    """Sample and real data never mix: real data replaces the sample, and the sample never replaces real data."""
    sample = bool(store.contract.spec.source.sample)
    if sample and not store.sample and store.states:
        raise StagepostError(
            f"'{store.contract.name}' holds real data, and its source is now the sample. Set the source's variable."
        )
    return bool(store.sample != sample)


def _snapshot(paths: Paths, copy: Path) -> bool:
    deadline = time.monotonic() + WAIT_SECONDS
    while paths.manifest.exists():
        try:
            with paths.lock().acquire(timeout=0):
                return _copy(paths.manifest, copy)
        except Timeout:
            with suppress(FileNotFoundError):
                if _copy(paths.before_run, copy):
                    return True
        if time.monotonic() > deadline:
            raise StagepostError(f"The first run of '{paths.contract.name}' is in progress. Try again after it.")
        time.sleep(0.1)
    return False


def _log(manifest: Path) -> Path:
    return manifest.with_name(f"{manifest.name}.wal")


def _copy(manifest: Path, to: Path) -> bool:
    _remove(to)
    if not manifest.exists():
        return False
    if _log(manifest).exists():
        shutil.copyfile(_log(manifest), _log(to))
    Path(shutil.copyfile(manifest, to.with_suffix(".partial"))).replace(to)
    return True


def _remove(manifest: Path) -> None:
    with suppress(PermissionError):
        manifest.unlink(missing_ok=True)
        _log(manifest).unlink(missing_ok=True)


def _open(contract: Contract, manifest: Path, scratch: Path) -> Store:
    memory = memory_bytes(contract.spec.memory_limit)
    engine = start_engine(contract.project, scratch, memory)
    try:
        if not manifest.exists():
            # A file appears under its real name only when whole, so a kill cannot leave one that will not open.
            new = scratch / "new.duckdb"
            engine.execute(f"ATTACH {string(new)} AS new_store (BLOCK_SIZE 16384); DETACH new_store")
            _remove(manifest)
            new.replace(manifest)
        _attach(engine, manifest)
        return Store(engine, contract, manifest, Paths(contract).folder, scratch, memory)
    except BaseException:
        engine.close()
        raise


def _attach(engine: duckdb.DuckDBPyConnection, manifest: Path) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            engine.execute(f"ATTACH {string(manifest)} AS stagepost_store (TYPE duckdb)")
            return
        except duckdb.Error as error:
            reason = str(error).partition(" See also")[0].partition(" However")[0]
            if not any(sign in reason for sign in ("Conflicting lock", "another process", "already")):
                raise StagepostError(
                    f"{manifest} cannot be opened: {reason}. If it is damaged, delete it and its folder: "
                    "the next run rebuilds both from the target."
                ) from error
            if time.monotonic() > deadline:
                raise StagepostError(
                    f"Another program has {manifest.name} open. Close it; `stagepost shell` blocks nobody. {reason}"
                ) from error
        time.sleep(0.2)
