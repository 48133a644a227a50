"""Small files that would unpack to gigabytes are refused within a small allowance of memory."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

import sweeplab as sl

READ = """
import resource, sys
import sweeplab as sl
from sweeplab.studies.loading import load_study
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
for path in sys.argv[1:]:
    try:
        (load_study if path.endswith(".toml") else sl.read_prices)(path)
    except sl.InputError as error:
        print(error)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def workbook(path, rows, text, cell='<c r="A{0}" t="s"><v>0</v></c>'):
    """Its rows all show one shared text."""
    book = openpyxl.Workbook()
    book.active["A1"] = "x"
    book.save(plain := io.BytesIO())
    cells = "".join(f'<row r="{row}">{cell.format(row)}</row>' for row in range(1, rows + 1))
    own = {
        "xl/sharedStrings.xml": f"<sst><si><t>{text}</t></si></sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as made:
        for name, content in ({n: source.read(n) for n in source.namelist()} | own).items():
            made.writestr(name, content)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_each_is_refused(tmp_path):
    workbook(tmp_path / "shared.xlsx", 100_000, "x" * 10**6)
    workbook(tmp_path / "unusual.xlsx", 100_000, "x" * 10**6, '<c t="s"><v>0</v></c>')
    workbook(tmp_path / "quotes.xlsx", 100_000, "x" * 10**6, """<c r="A{0}" t='s'><v>0</v></c>""")
    book = openpyxl.Workbook()
    for sheet in (book.create_sheet() for _ in range(40)):
        sheet["A1"], sheet["J500000"] = "Date", 1
    book.save(tmp_path / "sparse.xlsx")
    texts = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int32), ["x" * 10**5])
    for name, column in {
        "flat": texts,
        "lists": pa.ListArray.from_arrays([0, 10**6], texts),
    }.items():
        table = pa.table({"date": column})
        pyarrow.parquet.write_table(table, tmp_path / f"{name}.parquet", store_schema=False)
    for name, text in {
        "dotted": "a" + ".a" * 20_000 + " = 1",
        "quoted": "[a" + ' . "."' * 20_000 + "]",
        "nested": "a = " + "[" * 5000 + "]" * 5000,
        "tables": "a = " + "{a.a.a = " * 100 + "1" + "}" * 100,
    }.items():
        (tmp_path / f"{name}.toml").write_text(text)
    files = sorted(tmp_path.iterdir())
    ran = subprocess.run([sys.executable, "-c", READ, *files], capture_output=True, text=True)
    *messages, kilobytes = ran.stdout.splitlines()
    for file, message in zip(files, messages, strict=True):
        assert file.name in message
        assert "limit" in message
    assert int(kilobytes) < 500_000


def test_texts_that_repeat_within_the_limits_are_read(tmp_path):
    dates = np.arange("1900-01-01", "2000-01-01", dtype="M8[D]").astype(str)
    table = pa.table(
        {"date": dates, "note": ["x" * 50] * len(dates), "close": np.arange(len(dates)) + 1.0}
    )
    for number, encoding in enumerate([None, {"note": "DELTA_BYTE_ARRAY"}]):
        path = tmp_path / f"{number}.parquet"
        pyarrow.parquet.write_table(
            table, path, use_dictionary=not encoding, column_encoding=encoding
        )
        assert len(sl.read_prices(path)) == len(dates)
