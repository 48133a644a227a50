"""The names of a table's columns, which may be stacked over several rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from sweeplab.errors import InputError, some, unknown_name
from sweeplab.prices.reading import vocabulary
from sweeplab.prices.reading.vocabulary import folded

Column = str | int


def _tidy(name: object) -> str:
    return " ".join(str(name).split())


class Header:
    """A column answers to each cell above it, to its stacked cells joined, and to its position."""

    def __init__(
        self, above: Sequence[Sequence[str]], width: int, numeric: list[int], date: int
    ) -> None:
        rows = [[_tidy(cell) for cell in row] for row in above]
        self.stacks = [[row[j] for row in rows if row[j]] for j in range(width)]
        full = [row for row in rows if all(row[j] for j in numeric)]
        # Names that wrap over a varying number of rows, so that one cell may be half a name.
        counts = [sum(bool(row[j]) for j in numeric) for row in rows if not row[date]]
        self.wraps = any(1 < count < max(counts) for count in counts)
        distinct = [row for row in full if len({row[j] for j in numeric}) == len(numeric)]
        dated = [row for row in distinct if folded(row[date]) in vocabulary.DATE]
        main = dated[-1] if dated else distinct[0] if distinct else None
        if main is None:
            main = [" ".join(stack[-2:]) for stack in self.stacks]
        uses = Counter(main)
        self.labels = [name if name and uses[name] == 1 else f"#{j}" for j, name in enumerate(main)]
        self._answers: dict[str, dict[int, None]] = {}
        self._words: dict[str, set[int]] = {}
        for j, stack in enumerate(self.stacks):
            for word in set().union(*map(vocabulary.header_words, stack)):
                self._words.setdefault(word, set()).add(j)
            joined = (" ".join(stack[first:]) for first in range(len(stack) - 1))
            for name in (*stack, *joined, f"#{j}"):
                for key in (name, f"\0{name.casefold()}"):
                    self._answers.setdefault(key, {})[j] = None

    def matching(self, name: Column) -> list[int]:
        if isinstance(name, int):
            name = f"#{name}"
        exact = _tidy(name)
        return list(self._answers.get(exact) or self._answers.get(f"\0{exact.casefold()}", {}))

    def find(self, name: Column, argument: str, among: Collection[int] = ()) -> int:
        """The one column of this name, looking first at those in `among`."""
        found = self.matching(name)
        found = [j for j in found if j in among] or found
        if not found:
            offered = among or range(len(self.labels))
            raise unknown_name(argument, name, (self.labels[j] for j in offered))
        if len(found) > 1:
            choices = some((f"'#{j}' ({' '.join(self.stacks[j][-3:])})" for j in found), 40)
            raise InputError(f"Several columns are called {name!r}. Set {argument} to {choices}.")
        return found[0]

    def called(self, words: frozenset[str], besides: Collection[int] = ()) -> list[int]:
        """The columns that have one of these words above them."""
        return sorted(
            {
                j
                for word in words.intersection(self._words)
                for j in self._words[word]
                if j not in besides
            }
        )

    def telling_apart(self, columns: list[int]) -> list[str]:
        """Labels without the cells that these columns share, such as Close above each ticker."""
        shared = set.intersection(*(set(self.stacks[j]) for j in columns))
        own = [[cell for cell in self.stacks[j] if cell not in shared] for j in columns]
        pairs = zip(columns, own, strict=True)
        return [cells[0] if len(cells) == 1 else self.labels[j] for j, cells in pairs]

    def listed(self, columns: Iterable[int]) -> str:
        return some(map(self._described, columns), 80)

    def _described(self, column: int) -> str:
        label, stack = self.labels[column], self.stacks[column]
        return f"{label!r} ({' '.join(stack[-3:])})" if stack and label[0] == "#" else repr(label)
