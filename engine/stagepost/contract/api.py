"""The contract keys that say how an API is read."""

from pydantic import Field

from stagepost.contract.base import Names, Section


class ApiOptions(Section):
    """Keys of `source`."""

    openapi: str | None = Field(None, description="The path of the API's OpenAPI description.")
    base_url: str | None = Field(None, description="The address that the paths are relative to.")
    api_key: str | None = Field(None, repr=False, description="Sent the way the spec's security scheme says.")
    paths: Names = Field((), description="The endpoints to read.")
    discover: bool = Field(False, description="Read every paged list in the spec.")

    @property
    def is_api(self) -> bool:
        return bool(self.openapi or self.base_url)

    def api_secrets(self) -> set[str]:
        return {self.api_key or ""}


class EndpointOptions(Section):
    """Keys of a table, or of `defaults`."""
