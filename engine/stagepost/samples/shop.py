"""A made-up shop's customers, products and orders, as CSV files with the faults that typed data has."""

import csv
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from random import Random

ROWS = 1000
SEED = 4

_FIRST_NAMES = ("Ada", "Anne-Marie", "Bram", "Chloé", "Dev", "Elif", "Femi", "Hana", "Ivo", "José", "Kai", "Lena")
_LAST_NAMES = ("Adeyemi", "Berg", "Costa", "Dubois", "Ito", "Khan", "Müller", "Novak", "O'Dennehy", "Park", "Smith")
_COUNTRIES = (
    "Brazil",
    "Czech Republic",
    "DE",
    "France",
    "IRL",
    "Japan",
    "Russia",
    "South Korea",
    "UK",
    "USA",
    "Vietnam",
)
_STYLES = ("Classic", "Compact", "Deluxe", "Everyday", "Large", "Mini", "Premium", "Rustic", "Travel", "Wide")
_GOODS = {
    "Electronics": ("HDMI Cable", "LED Lamp", "USB Charger", "Speaker"),
    "Food - Snacks": ("Granola", "Salt, Pepper Crisps", "Trail Mix"),
    "Home": ("Blanket", "Candle", "Picture Frame"),
    "Kitchen": ("Blender", "Kettle", "Skillet"),
    "Outdoor": ("Backpack", "Lantern", "Tent"),
    "Toys": ("Children's Art Set", "Kite", "Puzzle"),
}
_FAULTS = {
    "customer_id": ("", "NaN", "a", "99999"),
    "product_id": ("", "NaN", "-", "88888"),
    "order_id": ("", "z"),
    "name": ("",),
    "email": ("", "NaN", "nobody.example.com", "two@at@example.com"),
    "country": ("", "Atlantis"),
    "created_at": ("", "31/2/2025", "last week"),
    "category": ("",),
    "price": ("", "-3.99", "00.00", "tbc"),
    "quantity": ("NaN", "0", "-2", "2.6"),
    "order_date": ("", "not-a-date", "2026-13-01"),
}
_UNTIDY: tuple[Callable[[str], str], ...] = (
    str.lower,
    str.upper,
    str.swapcase,
    lambda text: f"  {text} ",
    lambda text: text.replace(" ", "    "),
)

Record = Mapping[str, object]


def ensure_files(folder: Path) -> Path:
    """The folder that holds the three files. It appears whole or not at all, and is left alone once it is there."""
    shop = folder / "shop"
    if shop.is_dir():
        return shop
    folder.mkdir(parents=True, exist_ok=True)
    random = Random(SEED)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch) / "shop"
        draft.mkdir()
        for name, records in (("customers", _customers), ("products", _products), ("orders", _orders)):
            with (draft / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows(_dirtied(list(records(random)), random))
        try:
            draft.rename(shop)
        except OSError:
            if not shop.is_dir():  # Otherwise another run has just written the same files.
                raise
    return shop


def _customers(random: Random) -> Iterator[Record]:
    for number in range(1, ROWS + 1):
        joined = date(2025, 1, 1) + timedelta(random.randrange(365))
        yield {
            "customer_id": number,
            "name": f"{random.choice(_FIRST_NAMES)} {random.choice(_LAST_NAMES)}",
            "email": f"customer{number}@example.{random.choice(('com', 'net', 'org'))}",
            "country": random.choices(_COUNTRIES, range(1, len(_COUNTRIES) + 1))[0],
            "created_at": f"{joined.day}/{joined.month}/{joined.year}",
        }


def _products(random: Random) -> Iterator[Record]:
    for number in range(1, ROWS + 1):
        category = random.choice(list(_GOODS))
        yield {
            "product_id": number,
            "name": f"{random.choice(_STYLES)} {random.choice(_GOODS[category])} {number}",
            "category": category,
            "price": f"{random.randrange(1, 150)}.{random.choice(('19', '49', '99'))}",
        }


def _orders(random: Random) -> Iterator[Record]:
    for number in range(1001, 1001 + ROWS // 2):
        customer, day = _favouring_the_first(random), date(2026, 1, 1) + timedelta(random.randrange(180))
        for product in sorted({_favouring_the_first(random) for _ in range(random.randint(1, 3))}):
            yield {
                "order_id": number,
                "customer_id": customer,
                "product_id": product,
                "quantity": random.randint(1, 5),
                "order_date": day,
            }


def _favouring_the_first(random: Random) -> int:
    return 1 + int(ROWS * random.random() ** 2)


def _dirtied(records: Sequence[Record], random: Random) -> Iterator[list[str]]:
    """The header and the rows: many untidy, some wrong, a few repeated or cut short."""
    yield list(records[0])
    for record in records:
        row = [_spoiled(name, str(value), random) for name, value in record.items()]
        chance = random.random()
        yield row[:-1] if chance < 0.004 else row
        if chance > 0.99:
            yield row


def _spoiled(column: str, text: str, random: Random) -> str:
    chance = random.random()
    if chance < 0.015:
        return random.choice(_FAULTS[column])
    return random.choice(_UNTIDY)(text) if chance < 0.2 else text
