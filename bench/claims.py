"""True and false sentences about a query's result, made by plain arithmetic and without asking the checker.

A named claim says which row, column or value it is about. A bare one says only what kind of figure it gives.
"""

import datetime
import random
import re
import string
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

KINDS = ("value", "sum", "count", "share", "date")
DAY = re.compile(r"\d{4}-\d\d-\d\d(T|$)")
DRAWS = 50

Row = dict[str, Any]


@dataclass
class Claim:
    wording: str
    kind: str
    sentences: dict[str, str]  # by version: true, random and near


@dataclass
class Fact:
    """A sentence with a gap. Figures are whole numbers of the last digit shown, or days."""
    sentence: str
    truth: int
    also_true: set[int]
    span: tuple[int, int]  # where random figures come from
    show: Callable[[int], str]
    near: int  # how far off a near miss may be


def in_steps(number: Decimal, step: Decimal) -> int:
    return int((number / step).to_integral_value(ROUND_HALF_UP))


def number_fact(sentence: str, truth: Decimal, also_true: list[Decimal], largest: Decimal, style: int) -> Fact:
    """Mostly as stored, to at most two decimals. One in four is rounded to a whole number or to thousands."""
    decimals = 0 if truth == truth.to_integral_value() or style == 0 else 2
    in_thousands = style == 0 and abs(truth) >= 1000
    step = Decimal(100) if in_thousands else Decimal(10) ** -decimals

    def show(steps: int) -> str:
        return f"{steps / Decimal(10):,.1f}k" if in_thousands else f"{steps * step:{',' * (style % 2)}.{decimals}f}"

    steps = in_steps(truth, step)
    return Fact(sentence, steps, {in_steps(each, step) for each in also_true},
                (1, max(100, 2 * in_steps(abs(largest), step))), show, max(2, abs(steps) // 5))


def share_fact(sentence: str, truth: Decimal, also_true: list[Decimal], style: int) -> Fact:
    """Whole percentages, or one in four to a decimal. A share below 1% gets two decimals."""
    decimals = 2 if truth < Decimal("0.01") else 1 if style == 0 else 0
    step = Decimal(10) ** (-2 - decimals)
    steps = in_steps(truth, step)
    return Fact(sentence, steps, {in_steps(each, step) for each in also_true}, (1, 100 * 10**decimals - 1),
                lambda each: f"{each * step * 100:.{decimals}f}%", max(2, steps // 5))


class Facts:
    def __init__(self, rows: list[Row], chance: random.Random) -> None:
        self.rows, self.chance = rows, chance
        columns = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
        self.columns = {name: cells for name, cells in columns.items() if cells}
        self.numbers = [name for name, cells in self.columns.items() if all(type(c) is Decimal for c in cells)]
        texts = [name for name, cells in self.columns.items() if all(type(c) is str for c in cells)]
        self.dates = [name for name in texts if all(DAY.match(cell) for cell in self.columns[name])]
        # Nobody sums identifiers, or takes a share of years.
        self.amounts = [name for name in self.numbers if not re.search("(id|year|month|code)$", name.lower())]
        self.labels = [name for name in texts if name not in self.dates]
        self.categories = [name for name in self.labels if len(set(self.columns[name])) < len(self.columns[name])]

    def subject(self, column: str, named: bool) -> tuple[str, Any, list[Any]] | None:
        """Words for a row, its cell, and the cells of all rows that the words fit. Any other column can name it."""
        row = self.chance.choice([row for row in self.rows if row[column] is not None])
        if not named:
            return "one row", row[column], self.columns[column]
        others = [name for name in self.labels or [*self.numbers, *self.dates] if name != column and row[name]]
        if not others:
            return ("the result", row[column], [row[column]]) if len(self.rows) == 1 else None
        key = max(others, key=lambda name: len(set(self.columns[name])))
        words = row[key] if key in self.labels else f"{key} {row[key]}"
        return words, row[column], [each[column] for each in self.rows
                                    if each[key] == row[key] and each[column] is not None]

    def category(self) -> tuple[str, str, Counter[str]]:
        column = self.chance.choice(self.categories)
        return column, self.chance.choice(self.columns[column]), Counter(self.columns[column])

    def value(self, named: bool, style: int) -> Fact | None:
        if not self.numbers or not (subject := self.subject(column := self.chance.choice(self.numbers), named)):
            return None
        sentence = f"For {subject[0]}, {column.replace('_', ' ') if named else 'the figure'} is @."
        return number_fact(sentence, subject[1], subject[2], max(abs(cell) for cell in self.columns[column]), style)

    def sum(self, named: bool, style: int) -> Fact | None:
        if not self.amounts:
            return None
        column = self.chance.choice(self.amounts)
        total = sum(self.columns[column], Decimal(0))
        if named:
            return number_fact(f"In all, {column.replace('_', ' ')} comes to @.", total, [], total, style)
        totals = [sum(self.columns[name], Decimal(0)) for name in self.amounts]
        return number_fact("In all, it comes to @.", total, totals, total, style)

    def count(self, named: bool, style: int) -> Fact | None:
        size = Decimal(len(self.rows))
        if not self.categories or style == 0:
            return number_fact("We found @ matches.", size, [], size, 1)
        column, value, counts = self.category()
        truth = Decimal(counts[value])
        if named:
            return number_fact(f"@ of them have {column.replace('_', ' ')} {value}.", truth, [], size, 1)
        return number_fact("One group has @ members.", truth, list(map(Decimal, counts.values())), size, 1)

    def share(self, named: bool, style: int) -> Fact | None:
        positive = [name for name in self.amounts if min(self.columns[name]) >= 0 < max(self.columns[name])]
        size = Decimal(len(self.rows))
        if size == 1:
            if len(positive) < 2:
                return None
            part, whole = sorted(self.chance.sample(positive, 2), key=lambda name: Decimal(self.rows[0][name]))
            sentence = f"The {part} is @ of the {whole}.".replace("_", " ") if named else "The share is @."
            return share_fact(sentence, self.rows[0][part] / self.rows[0][whole], [], style)
        if self.categories and (not positive or self.chance.random() < 0.5):
            column, value, counts = self.category()
            truth = counts[value] / size
            if named:
                return share_fact(f"@ of them have {column.replace('_', ' ')} {value}.", truth, [], style)
            return share_fact("One group makes up @.", truth, [n / size for n in counts.values()], style)
        if not positive or not (subject := self.subject(column := self.chance.choice(positive), named)):
            return None
        total = sum(self.columns[column])
        sentence = f"The share of {subject[0]} in {column.replace('_', ' ') if named else 'the whole'} is @."
        shares = [cell / total for cell in subject[2]]
        return share_fact(sentence, (sum(subject[2]) if named else subject[1]) / total, shares, style)

    def date(self, named: bool, style: int) -> Fact | None:
        def day_of(cell: str) -> int:
            return datetime.date.fromisoformat(cell[:10]).toordinal()

        def show(number: int) -> str:
            day = datetime.date.fromordinal(number)
            return [f"{day}", f"{day:%B} {day.day}, {day.year}", f"{day.day} {day:%b %Y}", f"{day:%m/%d/%Y}"][style]

        if not self.dates or not (subject := self.subject(column := self.chance.choice(self.dates), named)):
            return None
        days = list(map(day_of, self.columns[column]))
        return Fact(f"For {subject[0]}, the date is @.", day_of(subject[1]), set(map(day_of, subject[2])),
                    (min(days) - 182, max(days) + 182), show, 7)


def grown(rows: list[Row], size: int, chance: random.Random) -> list[Row]:
    """The first rows, and if they are too few, random ones again with other numbers, dates and unique texts."""
    facts = Facts(rows, chance)

    def varied(name: str, cell: Any, place: int) -> Any:
        if cell is None:
            return None
        is_unique = name in facts.numbers + facts.labels and len(set(facts.columns[name])) == len(facts.columns[name])
        if name in facts.amounts:
            return (cell * Decimal(chance.uniform(0.5, 1.5))).quantize(Decimal(1).scaleb(max(cell.as_tuple()[2], -6)))
        if name in facts.dates:
            return str(datetime.date.fromisoformat(cell[:10]) + datetime.timedelta(chance.randint(-90, 90))) + cell[10:]
        if is_unique and name in facts.numbers:
            return max(facts.columns[name]) + place
        return f"{cell} {''.join(chance.choices(string.ascii_lowercase, k=6)).title()}" if is_unique else cell

    return rows[:size] + [{name: varied(name, cell, place) for name, cell in chance.choice(rows).items()}
                          for place in range(1, size - len(rows) + 1)]


def claims_about(rows: list[Row], each: int, chance: random.Random) -> Iterator[Claim]:
    """A false figure is drawn again only while it would make its sentence true."""
    facts = Facts(rows, chance)
    for wording in ("named", "bare"):
        for kind in KINDS:
            for _ in range(each):
                fact: Fact | None = getattr(facts, kind)(wording == "named", chance.randrange(4))
                if fact is None:
                    continue
                figures = {"true": fact.truth}
                near = (fact.truth - fact.near, fact.truth + fact.near)
                for version, span in (("random", fact.span), ("near", near)):
                    draws = (chance.randint(*span) for _ in range(DRAWS))
                    false = next((n for n in draws if n != fact.truth and n not in fact.also_true
                                  and (n > 0 or fact.truth < 0)), None)
                    if false is not None:
                        figures[version] = false
                # A row's name may hold the mark too.
                before, after = ("", fact.sentence[1:]) if fact.sentence[0] == "@" else fact.sentence.rsplit("@", 1)
                yield Claim(wording, kind, {version: before + fact.show(n) + after for version, n in figures.items()})
