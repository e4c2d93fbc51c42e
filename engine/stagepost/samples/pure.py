"""A small research information system in Pure's style, with made-up content, served on loopback for one run."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import parse_qs, urlsplit
from uuid import NAMESPACE_URL, uuid5

from stagepost.contract.model import SourceSpec
from stagepost.core.errors import ContractError

SPEC = Path(__file__).with_name("pure_openapi.yaml")
COUNTS = {"organizations": 12, "persons": 150, "data-sets": 230, "prizes": 40}
_TOPICS = (
    ("Tides", "Tidevand"),
    ("Soil", "Jord"),
    ("Wind", "Vind"),
    ("Sleep", "Søvn"),
    ("Bees", "Bier"),
    ("Ice", "Is"),
)
_FIRST_NAMES = ("Astrid", "Bjørn", "Chidi", "Dagny", "Emil", "Farah", "Gro", "Hiro")
_LAST_NAMES = ("Holm", "Nørgaard", "Okafor", "Lind", "Sato", "Vester", "Åberg")

Item = dict[str, Any]


@contextmanager
def stand_in(source: SourceSpec) -> Iterator[SourceSpec]:
    """The source, pointed at the sample's server. None of the user's credentials is sent to it."""
    if source.sample != "pure":
        raise ContractError(f"sample://{source.sample} is not an API. The sample API is sample://pure.")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        no_login = dict.fromkeys(("api_key", "token", "username", "client_id", "url"))
        address = f"http://127.0.0.1:{server.server_port}/ws/api"
        try:
            yield source.model_copy(
                update={**no_login, "headers": {}, "base_url": address, "openapi": str(SPEC), "rps": 0}
            )
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        kind, query = url.path.removeprefix("/ws/api/"), parse_qs(url.query)
        offset, size = query.get("offset", ["0"])[0], query.get("size", ["10"])[0]
        if kind not in COUNTS or not (offset + size).isdecimal():
            self.send_error(404)
            return
        page = items(kind)[int(offset) : int(offset) + int(size)]
        content = {"count": COUNTS[kind], "pageInformation": {"offset": int(offset), "size": int(size)}, "items": page}
        body = json.dumps(content).encode("utf-8")
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The run has its own log."""


@cache
def items(kind: str) -> list[Item]:
    """The same items in every run."""
    chance = random.Random(kind)
    make = {"organizations": _organization, "persons": _person, "data-sets": _data_set, "prizes": _prize}[kind]
    return [
        {
            "pureId": 1000 * (list(COUNTS).index(kind) + 1) + number,
            "uuid": _uuid(kind, number),
            "modifiedDate": f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}T09:30:00.000+01:00",
            **make(chance, number),
        }
        for number in range(COUNTS[kind])
    ]


def _uuid(kind: str, number: int) -> str:
    return str(uuid5(NAMESPACE_URL, f"sample://pure/{kind}/{number}"))


def _organization_ref(chance: random.Random) -> Item:
    return {"systemName": "Organization", "uuid": _uuid("organizations", chance.randrange(COUNTS["organizations"]))}


def _term(scheme: str, english: str, danish: str) -> Item:
    return {"uri": f"/sample/{scheme}/{english.lower()}", "term": {"en_GB": english, "da_DK": danish}}


def _name(number: int) -> Item:
    return {"firstName": _FIRST_NAMES[number % len(_FIRST_NAMES)], "lastName": _LAST_NAMES[number % len(_LAST_NAMES)]}


def _organization(_: random.Random, number: int) -> Item:
    english, danish = _TOPICS[number % len(_TOPICS)]
    kind = ("Centre", "Center") if number < len(_TOPICS) else ("Institute", "Institut")
    return {
        "name": {"en_GB": f"{kind[0]} for {english}", "da_DK": f"{kind[1]} for {danish}"},
        "type": _term("types", *kind),
    }


def _person(chance: random.Random, number: int) -> Item:
    post = {"organization": _organization_ref(chance), "period": {"startDate": f"{chance.randint(2005, 2024)}-08-01"}}
    return {"name": _name(number), "staffOrganizationAssociations": [post]}


def _contributor(chance: random.Random) -> Item:
    number = chance.randrange(COUNTS["persons"])
    common = {
        "name": _name(number),
        "role": chance.choice((_term("roles", "Creator", "Ophav"), _term("roles", "Editor", "Redaktør"))),
    }
    if chance.random() < 0.3:
        outside = {"systemName": "ExternalOrganization", "uuid": _uuid("external-organizations", chance.randrange(20))}
        return {"typeDiscriminator": "ExternalContributor", **common, "externalOrganizations": [outside]}
    person = {"systemName": "Person", "uuid": _uuid("persons", number)}
    return {
        "typeDiscriminator": "InternalContributor",
        **common,
        "person": person,
        "organizations": [_organization_ref(chance)],
    }


def _data_set(chance: random.Random, number: int) -> Item:
    english, danish = chance.choice(_TOPICS)
    return {
        "title": {"en_GB": f"{english}: survey {number + 1}", "da_DK": f"{danish}: undersøgelse {number + 1}"},
        "type": _term("types", "Dataset", "Datasæt"),
        "openAccess": chance.random() < 0.7,
        "publicationAvailableDate": {"year": chance.randint(2015, 2025), "month": chance.randint(1, 12)},
        "managingOrganization": _organization_ref(chance),
        "contributors": [_contributor(chance) for _ in range(chance.randint(1, 4))],
        "keywords": [topic.lower() for topic, _ in chance.sample(_TOPICS, chance.randint(0, 3))],
    }


def _prize(chance: random.Random, number: int) -> Item:
    english, danish = chance.choice(_TOPICS)
    return {
        "title": {"en_GB": f"{english} Medal {number + 1}", "da_DK": f"{danish}-medaljen {number + 1}"},
        "awardDate": {"year": chance.randint(2015, 2025)},
        "receiversOfPrize": [_contributor(chance) for _ in range(chance.randint(1, 2))],
    }
