from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stagepost.contract.connection import Connection
from stagepost.contract.load import load_contract, parse_contract
from stagepost.core.errors import ContractError
from stagepost.core.shipped import shipped

TARGET = "target: {url: 'sqlite:///t'}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TARGET + "tables:\n  t:\n    chunk_size: 5", "c.yaml:4: unknown key 'chunk_size'. Did you mean 'chunksize'?"),
        (
            TARGET + "tables:\n  t:\n    columns:\n      a: {type: money}",
            "c.yaml:5: tables.t.columns.a.type: 'money' is not a type",
        ),
        (TARGET + "tables:\n  t: {}\n  t: {}", "c.yaml:4: 't' is given twice"),
        (TARGET + "source:\n  url: ${NOT_SET}", "c.yaml:3: NOT_SET is not set"),
        (TARGET + "source: {url: 'mysq://h/d'}", "Did you mean 'mysql'"),
        ("source: {pwd: hunter2: x}", "c.yaml:1: this is not valid YAML"),
        (TARGET + "tables: {t: {columns: {a: {pattern: x,y}}}}", "Put quotes around a value with a comma"),
        ("tables: {}", "target: this key is needed"),
        (TARGET + "a: &a [*a]", "levels of nesting"),
    ],
)
def test_a_mistake_is_reported_with_its_line(text, message):
    with pytest.raises(ContractError) as raised:
        parse_contract(text, "c.yaml", {})
    assert message in str(raised.value) and "hunter2" not in str(raised.value)


def test_a_decimals_comma_needs_no_quotes_inside_braces():
    spec = parse_contract(
        TARGET + "tables: {t: {columns: {a: {type: decimal(10,2), required: true}, b}}}", "c.yaml", {}
    )
    assert [(str(one.type), one.required) for one in spec.tables["t"].columns.values()] == [
        ("decimal(10,2)", True),
        ("None", False),
    ]


def test_the_environment_wins_over_dot_env_and_values_stay_text(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("DB=from_file\nSECRET='0$1{a}: #x'\n", encoding="utf-8-sig")
    (tmp_path / "c.yaml").write_text(
        "target:\n  type: mysql\n  database: ${DB}\n  pwd: ${SECRET}\n  uid: NO\n  port: ${PORT_OF_TEST:-0123}",
        encoding="utf-8",
    )
    monkeypatch.setenv("DB", "from_env")
    address = load_contract("c.yaml", tmp_path).spec.target.address(tmp_path)
    assert (address.database, address.pwd, address.uid, address.port) == ("from_env", "0$1{a}: #x", "NO", 123)


@pytest.mark.parametrize("written", ["p@s:s/w;o{r}d%'", "p%40s%3As%2Fw%3Bo%7Br%7Dd%25%27"])
def test_a_urls_password_may_be_escaped_or_not(written):
    address = Connection(url=f"mysql://me:{written}@db.example:3307/shop?trust_cert=true").address(Path())
    assert (address.uid, address.pwd, address.server, address.port, address.trust_cert) == (
        "me",
        "p@s:s/w;o{r}d%'",
        "db.example",
        3307,
        True,
    )
    assert "p@s" not in repr(address) + str(address)


EXAMPLES = [path.read_text(encoding="utf-8") for path in sorted(shipped("contracts").glob("*.yaml"))]
PIECES = [
    "&a ",
    "*a",
    "<<: ",
    "[",
    "]",
    "{",
    "}",
    ": ",
    "- ",
    "\n",
    "\t",
    "!!binary ",
    "? ",
    "${",
    "---\n",
    "%",
    "'",
    "\0",
    "9" * 5000,
    "~",
]


@settings(max_examples=250)
@given(
    text=st.sampled_from(EXAMPLES),
    edits=st.lists(
        st.tuples(st.integers(0, 2000), st.integers(0, 12), st.sampled_from(PIECES) | st.text(max_size=3)), max_size=4
    ),
)
def test_any_edit_of_a_contract_gives_a_contract_or_a_clear_error(text, edits):
    for at, removed, piece in edits:
        at %= len(text)
        text = text[:at] + piece + text[at + removed :]
    with suppress(ContractError):
        assert parse_contract(text, "c.yaml", {}).target.is_database
