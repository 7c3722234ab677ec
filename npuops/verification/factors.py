"""Combine independent factors into cases, so that every pair of kinds meets in some case.

A factor is one thing that a call can vary in, such as its length or its memory layout. Most bugs
need one or two factors to show, so all pairs find what all combinations would, in far fewer cases.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import combinations, product
from random import Random
from typing import Any, NamedTuple

# These can hide what the rest of a case would show: NaN spreads, an empty array has no values, and
# a kernel may decline an optional form. So such a case counts only for the pairs of that kind.
_HIDING = {"empty", "single", "0-d", "nan", "inf", "both-infinities", "minus-inf", "overflow"}
_HIDING |= {"reversed", "concatenated", "unbatched", "impossible", "no-frames", "empty-target"}
_SIZES = ("length", "rows", "rank", "frames", "labels", "classes", "batch")


class Level(NamedTuple):
    """One value of a factor, and the kind that it is of: 4097 is a "long" length."""

    kind: str
    value: Any


Factor = tuple[Level, ...]  # The first level is the plain one.
Choice = dict[str, Level]  # A level for each factor.
Test = Callable[[Mapping[str, Any]], bool]  # Whether some factors' values can go together.
Pair = frozenset[tuple[str, str]]  # Two factors, each with a kind.


class Combination(NamedTuple):
    """A level of every factor, with the kind and the name of the case that they make."""

    kind: str
    name: str
    choice: Choice


def levels(kinds: Mapping[str, Sequence[Any]]) -> Factor:
    """Make a factor from the values of each kind."""
    return tuple(Level(kind, value) for kind, values in kinds.items() for value in values)


def named(*kinds: str) -> Factor:
    """Make a factor in which each kind is its own value."""
    return tuple(Level(kind, kind) for kind in kinds)


@lru_cache(maxsize=32)
def combine(
    factors: tuple[tuple[str, Factor], ...],
    extras: tuple[tuple[tuple[str, Level], ...], ...],
    allowed: Test,
    cheap: Test,
) -> list[Combination]:
    """Choose each level in an otherwise plain case, then the extras, and then cover all pairs.

    An extra sets a few factors. Only the cases that cover pairs, being many, have to be `cheap`.
    """
    chosen: dict[str, Combination] = {}

    def add(kind: str, choice: Choice, detail: object = None) -> None:
        if detail is None:
            detail = f"no{1 + sum(other.kind == kind for other in chosen.values())}"
        chosen[f"{kind}-{detail}"] = Combination(kind, f"{kind}-{detail}", choice)

    singles = [((name, level),) for name, factor in factors for level in factor]
    for fixed in (*singles, *extras):
        start = {name: (level,) for name, level in fixed}
        choice = _completed(
            {}, start | dict(factors) | start, allowed, lambda _, __, factor: factor
        )
        if choice and all(choice != other.choice for other in chosen.values()):
            name, level = fixed[0]
            if name in _SIZES and len(fixed) == 1:
                add(name, choice, level.value)
            else:
                add(level.kind, choice)

    present = [each.choice for each in chosen.values()]
    for kind, choice in _pairwise(dict(factors), lambda x: allowed(x) and cheap(x), present):
        add(kind, choice)
    return list(chosen.values())


def _completed(
    choice: Choice,
    factors: Mapping[str, Factor],
    allowed: Test,
    ordered: Callable[[Choice, str, Factor], Sequence[Level]],
) -> Choice | None:
    """Give each remaining factor the first level that leads to an allowed case, if any does."""
    if len(choice) == len(factors):
        return choice
    name = list(factors)[len(choice)]
    for level in ordered(choice, name, factors[name]):
        trial = choice | {name: level}
        is_allowed = allowed({key: each.value for key, each in trial.items()})
        if is_allowed and (complete := _completed(trial, factors, allowed, ordered)):
            return complete
    return None


def _pairs_met(choice: Choice) -> set[Pair]:
    kinds = [(name, level.kind) for name, level in choice.items()]
    hiding = {each for each in kinds if each[1] in _HIDING}
    return {pair for pair in map(frozenset, combinations(kinds, 2)) if hiding <= pair}


def _pairwise(
    factors: dict[str, Factor], allowed: Test, present: Sequence[Choice]
) -> Iterator[tuple[str, Choice]]:
    """Start a case from each pair that has not met, and greedily add kinds that meet new ones."""
    met = set().union(*map(_pairs_met, present))
    random = Random(0)

    def by_gain(met: set[Pair], choice: Choice, name: str, factor: Factor) -> list[Level]:
        others = [(key, level.kind) for key, level in choice.items()]
        rank = {}
        for position, kind in enumerate(dict.fromkeys(level.kind for level in factor)):
            gain = sum(frozenset([(name, kind), other]) not in met for other in others)
            cost = position if name in _SIZES else 0  # Of sizes that gain alike, the small win.
            rank[kind] = kind in _HIDING, -gain, random.random() * (1 + cost)
        return sorted(factor, key=lambda level: (rank[level.kind], random.random()))

    kinds = {name: dict.fromkeys(level.kind for level in factors[name]) for name in factors}
    # The factors with the most kinds go first: the other pairs then mostly meet on the way.
    for names in combinations(sorted(factors, key=lambda name: -len(kinds[name])), 2):
        for pair in product(*([(name, kind) for kind in kinds[name]] for name in names)):
            if frozenset(pair) in met:
                continue
            start = {name: tuple(x for x in factors[name] if x.kind == kind) for name, kind in pair}
            if choice := _completed({}, start | factors | start, allowed, partial(by_gain, met)):
                met |= _pairs_met(choice)
                yield pair[0][1], choice
