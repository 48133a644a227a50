"""A program that prints the height, width and text length of each sheet of a workbook."""

import contextlib
import io
import sys

from python_calamine import CalamineError, CalamineWorkbook


def measure(most_cells: int, most_text: int, is_summed: int) -> None:
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    cells = texts = 0
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        height, width = (index + 1 for index in sheet.end or (-1, -1))
        cells, text = is_summed * cells + height * width, 0
        if height * width > 0 and cells <= most_cells:
            text = sum(len(c) for row in sheet.iter_rows() for c in row if isinstance(c, str))
        print(height, width, text)
        if cells > most_cells or (texts := is_summed * texts + text) > most_text:
            return


if __name__ == "__main__":
    with contextlib.suppress(CalamineError, OSError):  # the reader will meet it too, and explain it
        measure(*map(int, sys.argv[1:]))
