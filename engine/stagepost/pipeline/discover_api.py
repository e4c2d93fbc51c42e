"""Drafts a contract from an OpenAPI spec. No endpoint is called, so no credentials are needed yet."""

from contextlib import closing

from stagepost.contract.model import Contract, TableSpec
from stagepost.core.errors import ContractError, StagepostError
from stagepost.pipeline.discover_draft import Draft, Entry, Keys, Variable, one_or_list
from stagepost.sources.openapi.description import PLACEHOLDER, Description
from stagepost.sources.openapi.source import ApiSource
from stagepost.sources.openapi.spec_file import as_text, is_true
from stagepost.sources.unpack.catalogue import BY_CONTENT


def draft_api(contract: Contract, prefix: str) -> Draft:
    with closing(ApiSource(contract)) as source:
        description = source.description
        assert description
        paged = description.paged_lists({})
        paths = [path for path in description.paths if path in paged or _is_plain_list(description, path, paged)]
        if not paths:
            raise ContractError("The spec has no list that can be read without parameters. Write the contract by hand.")
        source.spec = source.spec.model_copy(update={"paths": tuple(paths)})
        tables = {name: _table(source, description, name, spec) for name, spec in source.find_tables({}).items()}
        place = (
            {}
            if contract.spec.source.base_url or contract.spec.source.sample
            else {"base_url": Entry(source.client.base_url, "guess: from the spec")}
        )
    sign_in = _sign_in(description, prefix)
    names = " and ".join(entry.value.name for entry in sign_in.values() if isinstance(entry.value, Variable))
    pace = {"rps": Entry(3, "the most requests a second")}
    return Draft(
        tables,
        place | sign_in | pace,
        notes=(f"Set {names} in .env, to be sent to {source.client.base_url}.",) if names else (),
    )


def _is_plain_list(description: Description, path: str, paged: list[str]) -> bool:
    """One below a paged list is left out: such are the allowed values of its fields, and can number hundreds."""
    if PLACEHOLDER.search(path) or any(path.startswith(f"{other.rstrip('/')}/") for other in paged if other != "/"):
        return False
    operation = description.operation(path)
    return operation.items is not None and not any(is_true(part.get("required")) for part in operation.query.values())


def _table(source: ApiSource, description: Description, name: str, spec: TableSpec) -> Entry:
    keys = {"from": Entry(spec.from_)}
    schemas = description.operation(spec.from_ or name).item_schemas
    if not schemas or description.schemas.shape(schemas, spec.max_depth, name).stays_json:
        return Entry(keys, "the spec does not describe its items, so the first run finds the key")
    try:
        key = source.describe(name, spec).key
    except StagepostError as error:
        return Entry(keys | {"active": Entry(False, str(error))})
    if key == BY_CONTENT:
        return Entry(keys, "no key found, so a changed item is a new row; set `key`")
    return Entry(keys | {"key": Entry(one_or_list(key), "guess")})


def _sign_in(description: Description, prefix: str) -> Keys:
    """The variables are optional, since many APIs answer without them."""
    kinds = {as_text(one.get("scheme") or one.get("type")).lower() for one in description.schemes.values()}
    keys = ("username", "password") if kinds == {"basic"} else ("api_key",) if kinds else ()
    return {key: Entry(Variable(f"{prefix}_{key.upper()}", is_optional=True), "set it in .env") for key in keys}
