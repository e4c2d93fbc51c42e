"""Lays out the graph from the source through tables and models to the target.

Each box has a row to itself, so no line passes behind a box that it has nothing to do with.
"""

from collections.abc import Mapping
from dataclasses import dataclass

ROW, BOX, GAP, LETTER, PADDING = 28, 22, 44, 7.3, 16
MOST_UNREAD, LONGEST_LABEL = 8, 32


@dataclass(frozen=True)
class Lineage:
    source: str
    target: str
    tables: tuple[str, ...]
    models: Mapping[str, tuple[str, ...]]
    """Each model, and the tables and models that it reads."""
    troubled: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Box:
    name: str
    kind: str
    x: int
    y: int
    width: int

    @property
    def label(self) -> str:
        half = LONGEST_LABEL // 2
        return self.name if len(self.name) <= LONGEST_LABEL else f"{self.name[: half - 1]}…{self.name[-half:]}"

    @property
    def right(self) -> int:
        return self.x + self.width


@dataclass(frozen=True)
class Graph:
    boxes: list[Box]
    reads: list[str]
    """SVG paths into tables and models."""
    sends: list[str]
    """SVG paths into the target."""
    width: int
    height: int


def lay_out(lineage: Lineage) -> Graph:
    depths = _depths(lineage)
    unread = sorted((name for name in lineage.tables if name not in depths), key=lambda n: n not in lineage.troubled)
    folded = unread[MOST_UNREAD:] if len(unread) > MOST_UNREAD + 1 else []
    depths |= dict.fromkeys(unread[: len(unread) - len(folded)], 1)
    rows = [(name, depth, _kind(lineage, name)) for name, depth in depths.items()]
    rows += [(f"{len(folded):,} more tables", 1, "more")] if folded else []
    last = max((depth for _, depth, _ in rows), default=0) + 1
    ends = [(lineage.source, 0, "end"), (lineage.target, last, "end")]
    widths = [_width([name for name, depth, _ in rows + ends if depth == column]) for column in range(last + 1)]
    lefts = [1 + sum(widths[:column]) + GAP * column for column in range(last + 1)]
    boxes = [
        Box(name, kind, lefts[depth], ROW * row + ROW // 2, widths[depth])
        for row, (name, depth, kind) in enumerate(rows)
    ]
    height = ROW * max(len(rows), 1)
    source, target = (
        Box(name, kind, lefts[depth], min(height // 2, 5 * ROW), widths[depth]) for name, depth, kind in ends
    )
    by_name = {box.name: box for box in boxes if box.kind != "more"}
    reads = [_path(source, box) for box in boxes if box.kind == "more" or box.name not in lineage.models]
    reads += [_path(by_name[one], by_name[model]) for model, inputs in lineage.models.items() for one in inputs]
    return Graph([source, *boxes, target], reads, [_path(box, target) for box in boxes], target.right + 1, height)


def _depths(lineage: Lineage) -> dict[str, int]:
    """The column of each model and of each table that one reads, with a model soon after its inputs."""
    depths: dict[str, int] = {}
    entered = set()
    waiting = list(reversed([*lineage.models]))
    while waiting:
        name = waiting[-1]
        inputs = lineage.models.get(name, ())
        if name not in entered:
            entered.add(name)
            waiting += [one for one in reversed(inputs) if one not in entered]
        else:
            depth = 1 + max((depths.get(one, 1) for one in inputs), default=int(name in lineage.models))
            depths.setdefault(waiting.pop(), depth)
    return depths


def _kind(lineage: Lineage, name: str) -> str:
    return "troubled" if name in lineage.troubled else "model" if name in lineage.models else "table"


def _width(names: list[str]) -> int:
    return round(min(max(map(len, names), default=0), LONGEST_LABEL) * LETTER) + PADDING


def _path(start: Box, end: Box) -> str:
    bend = end.x - GAP // 2
    return f"M{start.right} {start.y}H{end.x - GAP}C{bend} {start.y} {bend} {end.y} {end.x} {end.y}"
