"""Means and covariances of a graph's values, where some of its symbols are jointly Gaussian.

Sums and products are expanded to the third order, so a cubic has its exact moments: its expected
slope, which a filter needs, is far from its slope at the mean. Any other function is replaced by
its tangent.
"""

import itertools
import math
from collections.abc import Iterable, Mapping

from sweeplab.numerics.compile.calculus import ZERO, fold, is_name, jacobian, substitute
from sweeplab.numerics.compile.expression import Expr, apply, as_expr, symbol

Monomial = tuple[str, ...]  # a product of deviations from the mean, by their sorted names
Polynomial = dict[Monomial, Expr]

_ONE = as_expr(1)
_MOST_CURVED_TERMS = 12  # beyond these a variance has thousands, and the tangent stands in


def total(terms: Iterable[Expr]) -> Expr:
    return sum(terms, ZERO)


class Gaussian:
    """A joint law whose moments are expressions. A pair that is left out is uncorrelated."""

    def __init__(self, means: Mapping[str, Expr], covariances: Mapping[Monomial, Expr]) -> None:
        self.means, self._covariances = means, covariances

    def between(self, first: str, second: str) -> Expr:
        return self._covariances.get(tuple(sorted((first, second))), ZERO)

    def expand(self, roots: Iterable[Expr]) -> list[Polynomial]:
        """Each root in Hermite's polynomials: its mean, its expected slopes, and what is left."""
        return [self._in_hermite_terms(each) for each in fold(roots, self._taylor)]

    def covariance(self, first: Polynomial, second: Polynomial) -> Expr:
        """Of two expanded values. Terms of different degrees are uncorrelated."""
        return total(
            a * total(b * self._pairings(m, n) for n, b in second.items() if len(n) == len(m))
            for m, a in first.items()
            if m
        )

    def _pairings(self, first: Monomial, second: Monomial) -> Expr:
        return total(
            math.prod(map(self.between, first, order), start=_ONE)
            for order in itertools.permutations(second)
        )

    def _taylor(self, node: Expr, args: list[Polynomial]) -> Polynomial:
        if is_name(node) and node.value in self.means:
            return {(): self.means[node.value], (node.value,): _ONE}
        if not args:
            return {(): node}
        centres = [arg[()] for arg in args]
        terms: list[tuple[Monomial, Expr]] = []
        if node.op == "multiply":
            pairs = itertools.product(*(arg.items() for arg in args))
            terms = [(tuple(sorted(m + n)), a * b) for (m, a), (n, b) in pairs if len(m + n) <= 3]
        else:
            for arg, slope in zip(args, _slopes(node.op, centres), strict=True):
                terms += [(monomial, slope * c) for monomial, c in arg.items()]
        is_crowded = len({m for m, _ in terms if len(m) > 1}) > _MOST_CURVED_TERMS
        kept = [(m, c) for m, c in terms if 0 < len(m) <= (1 if is_crowded else 3)]
        return _collected([((), apply(node.op, *centres)), *kept])

    def _in_hermite_terms(self, taylor: Polynomial) -> Polynomial:
        terms = list(taylor.items())
        for monomial, coefficient in taylor.items():
            for i, j in itertools.combinations(range(len(monomial)), 2):
                rest = tuple(name for k, name in enumerate(monomial) if k not in (i, j))
                terms.append((rest, coefficient * self.between(monomial[i], monomial[j])))
        return _collected(terms)


def _slopes(op: str, centres: list[Expr]) -> list[Expr]:
    names = [f"argument {place}" for place in range(len(centres))]
    (slopes,) = jacobian([apply(op, *map(symbol, names))], names)
    return substitute(slopes, dict(zip(names, centres, strict=True)))


def _collected(terms: Iterable[tuple[Monomial, Expr]]) -> Polynomial:
    sums: Polynomial = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, ZERO) + coefficient
    return {monomial: c for monomial, c in sums.items() if not monomial or not c.equals(0)}
