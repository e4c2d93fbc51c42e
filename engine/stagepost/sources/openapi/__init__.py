"""REST APIs, with or without an OpenAPI description."""
