"""The contract keys that say how an API is read, and how JSON becomes tables."""

import re
from base64 import b64encode
from typing import Annotated, Literal
from urllib.parse import unquote

from pydantic import BeforeValidator, Field

from stagepost.contract.base import Names, Section

Style = Literal["auto", "offset", "page", "cursor", "link", "none"]
SECRET_NAME = re.compile(r"api.?key|^key$|auth(?!or(?!iz))|token|secret|passw|signature|cookie|-key$", re.IGNORECASE)
_SEPARATOR = r"^[_.$-]{1,8}$"


class PagingSpec(Section):
    """Whatever is left out is found from the spec and the first reply."""

    style: Style = Field("auto", description="How the next page is asked for.")
    param: str | None = Field(None, description="The query parameter for the offset, page number or cursor.")
    size_param: str | None = Field(None, description="The query parameter for the page size.")
    first_page: int | None = Field(None, ge=0, description="The number of the first page.")
    next: str | None = Field(None, description="The reply's field with the next cursor or link, as in meta.next.")
    total: str | None = Field(None, description="The reply's field with the number of items, or `none`.")


def _styled(value: object) -> object:
    return {"style": value} if isinstance(value, str) else value


Paging = Annotated[PagingSpec, BeforeValidator(_styled, json_schema_input_type=Style | PagingSpec)]


class EndpointOptions(Section):
    """Keys of a table, of `defaults` or of `source`. The nearest one wins."""

    params: dict[str, Names] = Field({}, repr=False, description="Query parameters, and values for a path's {names}.")
    items: str | None = Field(None, description="The field that holds the list of items, as in data.results.")
    paging: Paging = Field(PagingSpec.model_construct(), description="How the list is paged.")
    page_size: int = Field(100, ge=1, description="How many items to ask for at a time.")
    limit: int | None = Field(None, ge=1, description="The most items to read from an endpoint.")
    cursor_param: str | None = Field(None, description="The query parameter that is sent the last `cursor` value.")
    max_depth: int = Field(5, ge=0, le=20, description="The levels of nesting to unpack. Deeper ones stay JSON.")
    prefix_separator: str = Field("_", pattern=_SEPARATOR, description="Joins a nested field's names.")
    array_table_separator: str = Field("__", pattern=_SEPARATOR, description="Joins a table's name to an array's.")
    skip_empty_arrays: bool = Field(True, description="Without a spec, an array gets no table until it has elements.")
    create_indexes: bool = Field(True, description="False leaves out the indexes that loading does not need.")

    def over(self, *others: "EndpointOptions") -> "EndpointOptions":
        """These options, with those that were not given taken from `others`. Parameters add up."""
        given: dict[str, object] = {}
        params: dict[str, tuple[str, ...]] = {}
        for options in reversed((self, *others)):
            params |= options.params
            for key, field in EndpointOptions.model_fields.items():
                if key in options.model_fields_set or getattr(options, key) != field.default:
                    given[key] = getattr(options, key)
        return EndpointOptions.model_construct(None, **given | {"params": params})

    def param_secrets(self) -> set[str]:
        return {value for name, values in self.params.items() if SECRET_NAME.search(name) for value in values}


class ApiOptions(EndpointOptions):
    """Keys of `source`."""

    openapi: str | None = Field(None, description="The path or URL of the API's OpenAPI description.")
    base_url: str | None = Field(None, repr=False, description="The address that the paths are relative to.")
    paths: Names = Field((), description="The endpoints to read.")
    discover: bool = Field(False, description="Read every paged list in the spec.")
    api_key: str | None = Field(None, repr=False, description="Sent the way the spec's security scheme says.")
    api_key_header: str | None = Field(None, description="The header for `api_key`, in place of the spec's.")
    api_key_param: str | None = Field(None, description="The query parameter for `api_key`, in place of the spec's.")
    token: str | None = Field(None, repr=False, description="A bearer token.")
    username: str | None = Field(None, description="The name for basic authentication.")
    password: str | None = Field(None, repr=False, description="The password for basic authentication.")
    client_id: str | None = Field(None, description="The client, for OAuth2 client credentials.")
    client_secret: str | None = Field(None, repr=False, description="The client's secret.")
    token_url: str | None = Field(None, description="Where OAuth2 tokens are issued.")
    scopes: Names = Field((), description="The OAuth2 scopes to ask for.")
    headers: dict[str, str] = Field({}, repr=False, description="Further headers for each request.")
    rps: float = Field(3, ge=0, allow_inf_nan=False, description="The most requests a second; 0 for no limit.")
    timeout: float = Field(60, gt=0, le=86_400, description="The seconds to wait for a server that is silent.")
    retry_max: int = Field(5, ge=0, description="How often a failed request is tried again.")

    @property
    def is_api(self) -> bool:
        return bool(self.openapi or self.base_url) or getattr(self, "url", None) == "sample://pure"

    @property
    def login(self) -> tuple[str, str] | None:
        """The name and password for basic authentication, from their own keys or from `base_url`."""
        if self.username:
            return self.username, self.password or ""
        match = re.match(r"\w+://([^:/]*)(?::([^/]*))?@", self.base_url or "")
        return (unquote(match[1]), unquote(match[2] or "")) if match else None

    def api_secrets(self) -> set[str]:
        values = {self.api_key, self.token, self.password, self.client_secret, *self.param_secrets()}
        values |= {value for name, value in self.headers.items() if SECRET_NAME.search(name)}
        for url in (self.base_url, self.openapi, self.token_url):
            pairs = re.findall(r"[?&]([^=&]+)=([^&]+)", url or "")
            values |= {unquote(value) for name, value in pairs if SECRET_NAME.search(name)}
        if self.login:
            values |= {self.login[1] or self.login[0], b64encode(":".join(self.login).encode("utf-8")).decode("ascii")}
        return {value.strip() for value in values if value}
