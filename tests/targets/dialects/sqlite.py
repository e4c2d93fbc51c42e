from contextlib import contextmanager

KINDS = ["sqlite"]
TYPES = {"stamp": "DATETIME", "flag": "BOOLEAN"}


@contextmanager
def target(kind, request):
    yield {"url": "sqlite:///target.sqlite"}
