"""A part's Markdown table."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from figures import Figure
from timing import Absent


class Table:
    """Prints each row as it comes, so that a crash loses none."""

    def __init__(self) -> None:
        self.figures: list[Figure] = []
        self.notes: list[str] = []
        self.failed = False

    def add(self, figure: Figure) -> None:
        cells = figure.cells()
        if not self.figures:
            print()
            _print_row(cells.keys())
            _print_row("---" for _ in cells)
        _print_row(cells.values())
        self.figures.append(figure)

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """Turns whatever goes wrong inside into a note, and lets the rest go on."""
        try:
            yield
        except Absent as reason:
            self.notes.append(f"Skipped {what}: {reason}.")
        except Exception as error:  # noqa: BLE001 - A rival may raise anything.
            self.notes.append(f"FAILED {what}: {type(error).__name__}: {error}")
            self.failed = True

    def print_notes(self) -> None:
        if self.notes:
            print("", *(f"- {note}" for note in self.notes), sep="\n", flush=True)


def _print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)
