"""A connection, written as a URL or in parts."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from pydantic import Field

from stagepost.contract.base import Section
from stagepost.core.errors import ContractError
from stagepost.core.names import suggestion

KINDS = ("sqlite", "mysql", "mssql", "postgresql", "odbc", "sample")
_SYNONYMS = {"mariadb": "mysql", "postgres": "postgresql", "sqlserver": "mssql", "sqlite3": "sqlite"}
# The password runs to the last @, so that it needs no escaping for @ : / or ;
_SERVER_URL = re.compile(
    r"(?:(?P<uid>[^:/?]*)(?::(?P<pwd>.*))?@)?(?P<server>\[[^\]]*\]|[^:/?@]*)(?::(?P<port>\d{1,5}))?"
    r"(?:/(?P<database>[^?@]*))?(?:\?(?P<options>[^@]*))?",
    re.DOTALL,
)


@dataclass(frozen=True)
class Address:
    """Where a database is. For SQLite, `database` is an absolute path; for a sample, its name."""

    kind: str
    database: str = ""
    server: str = ""
    port: int | None = None
    uid: str = ""
    pwd: str = field(default="", repr=False)
    trust_cert: bool = False
    driver: str = ""
    options: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """The URL's other query parameters."""

    def __str__(self) -> str:
        """The place alone, with no credentials."""
        port = f":{self.port}" if self.port else ""
        return f"{self.kind}://{self.server}{port}/{self.database}"


class Connection(Section):
    url: str | None = Field(None, repr=False, description="sqlite:///, mysql://, mssql://, postgresql:// or odbc://")
    type: str | None = Field(None, description="The kind of database, where the connection is given in parts.")
    server: str | None = Field(None, description="The host's name, or an ODBC data source's.")
    port: int | None = Field(None, gt=0, lt=65536, description="The port, if it is not the usual one.")
    uid: str | None = Field(None, description="The login.")
    pwd: str | None = Field(None, repr=False, description="The password, with nothing escaped.")
    database: str | None = Field(None, description="The database's name, or the path of a SQLite file.")
    trust_cert: bool | None = Field(None, description="Accept a remote server's certificate unverified.")
    driver: str | None = Field(None, description="The name of an installed ODBC driver.")

    @property
    def is_database(self) -> bool:
        return bool(self.url or self.type)

    def address(self, project: Path) -> Address:
        """The URL's parts, with any that are also given by key taking their place."""
        parts = _split(self.url) if self.url else {}
        options = dict(parse_qsl(parts.pop("options", "")))
        parts |= {key: options.pop(key) for key in ("trust_cert", "driver") if key in options}
        parts |= {key: str(value) for key in Connection.model_fields if (value := getattr(self, key)) is not None}
        kind = parts.get("type", "").lower()
        kind = _SYNONYMS.get(kind, kind)
        if kind not in KINDS:
            raise ContractError(f"'{kind}' is not one of {', '.join(KINDS)}.{suggestion(kind, KINDS)}")
        database = parts.get("database", "")
        if kind == "sqlite":
            if not database:
                raise ContractError("A SQLite connection needs a file, as in sqlite:///output/data.sqlite")
            database = str(project / Path(database).expanduser())
        return Address(
            kind=kind,
            database=database,
            server=parts.get("server", "").strip("[]"),
            port=int(parts["port"]) if "port" in parts else None,
            uid=parts.get("uid", ""),
            pwd=parts.get("pwd", ""),
            trust_cert=parts.get("trust_cert", "").lower() in ("true", "yes", "1"),
            driver=parts.get("driver", ""),
            options=tuple(options.items()),
        )

    def secrets(self) -> set[str]:
        address = self.address(Path()) if self.is_database else Address("")
        in_options = {value for key, value in address.options if re.search("pwd|pass|secret|token", key.lower())}
        return {address.pwd, *in_options}


def _split(url: str) -> dict[str, str]:
    scheme, found, rest = url.strip().partition("://")
    if not found or not re.fullmatch(r"[\w+]+", scheme):
        raise ContractError("A URL starts with its kind, as in sqlite:///data.sqlite or mysql://user:pwd@host/db")
    kind = scheme.partition("+")[0].lower()
    if kind == "sample":
        return {"type": kind, "database": rest}
    if _SYNONYMS.get(kind, kind) == "sqlite":
        if not rest.startswith("/"):
            raise ContractError("A SQLite URL is sqlite:///relative/path or sqlite:////absolute/path")
        return {"type": kind, "database": rest[1:]}
    match = _SERVER_URL.fullmatch(rest)
    if not match:
        raise ContractError(f"The URL is not of the form {kind}://user:password@host:port/database")
    parts = {key: value if key == "options" else unquote(value) for key, value in match.groupdict().items() if value}
    return {"type": kind, **parts}
