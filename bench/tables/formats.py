"""Print the CPU time and peak memory of reading each format of table at two sizes, and of refusing bad files.

Usage: python bench/tables/formats.py STARLING. It needs Linux, GNU time, NumPy, pyarrow, openpyxl and 1 GB of disk.
"""

import gzip
import io
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

# The shell applies the cap to the data segment, which is where Go's heap lies. GNU time is a small parent, so
# the peak is not that of this script.
COMMAND = 'ulimit -d "$0"; exec /usr/bin/time -f "%U %S %M" "$@"'
SHEET = "xl/worksheets/sheet1.xml"


def measure(what: str, path: Path, cap_mb: int = 4096, status: int = 0) -> None:
    done = subprocess.run(
        ["sh", "-c", COMMAND, str(cap_mb * 1024), sys.argv[1], "data", "info", str(path)],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, "GOMAXPROCS": "2"},
    )
    if done.returncode != status or "goroutine" in done.stderr:  # Go's runtime, out of memory, has the status 2 too
        sys.exit(f"{what}: status {done.returncode}\n{done.stderr[:2000]}")
    if status != 0:
        print(done.stderr[:300], file=sys.stderr)  # to show that the cause is the one meant
    user, system, peak = map(float, done.stderr.split()[-3:])
    print(f"| {what} | {path.stat().st_size / 1e6:.1f} MB | {user + system:.2f} s | {peak / 1000:.0f} MB |", flush=True)


def refuse(what: str, path: Path) -> None:
    measure(f"Refused: {what}", path, cap_mb=400, status=2)


def table_of(rows: int) -> pa.Table:
    random = np.random.default_rng(1)
    columns = {f"x{i}": random.normal(size=rows).round(4) for i in range(19)}
    return pa.table({**columns, "y": random.choice(["a", "b", "c"], rows)})


def write_workbook(table: pa.Table, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(table.column_names)
    for row in zip(*table.to_pydict().values(), strict=True):
        sheet.append(row)
    book.save(path)


def sound_files(work: Path) -> None:
    for rows in [100_000, 1_000_000]:
        table = table_of(rows)
        text = io.BytesIO()
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
        csv = ",".join(table.column_names).encode() + b"\n" + text.getvalue()
        numbers = "".join(f"@attribute {name} real\n" for name in table.column_names[:-1])
        arff = f"@relation r\n{numbers}@attribute y {{a,b,c}}\n@data\n".encode() + text.getvalue()
        for kind, content in [("CSV", csv), ("Spaces", csv.replace(b",", b" ")), ("ARFF", arff)]:
            (work / "t").write_bytes(content)
            measure(f"{kind}, {rows:,} rows", work / "t")
        pq.write_table(table, work / "t")
        measure(f"Parquet, {rows:,} rows", work / "t")
    for rows in [10_000, 100_000]:
        write_workbook(table_of(rows), work / "t")
        measure(f"Workbook, {rows:,} rows", work / "t")


def with_sheet(path: Path, pieces: Iterable[bytes]) -> Path:
    """Writes a workbook whose sheet has these pieces of XML for its rows."""
    write_workbook(table_of(1), path)
    with zipfile.ZipFile(path) as sound:
        parts = {name: sound.read(name) for name in sound.namelist() if name != SHEET}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
        with archive.open(SHEET, "w") as sheet:
            sheet.write(b"<worksheet><sheetData>")
            sheet.writelines(pieces)
            sheet.write(b"</sheetData></worksheet>")
    return path


def bad_files(work: Path) -> None:
    path = work / "bad.xlsx"
    row = b"<row><c><v>1</v></c><c><v>0</v></c></row>"
    refuse("a workbook that unzips to 1 GB", with_sheet(path, repeat(row * 25_000, 1000)))
    refuse("a cell of 50 MB", with_sheet(path, [b"<row><c><v>", b"1" * 50_000_000, b"</v></c></row>"]))
    refuse("XML nested 10 million deep", with_sheet(path, [b"<a>" * 10_000_000]))
    wide = b'<row><c r="XFD1"><v>1</v></c></row>'
    refuse("a sheet of 16,384 columns and a million rows", with_sheet(path, [wide, row * 1_000_000]))

    path = work / "bad.parquet"
    zeros = np.zeros(50_000_000, np.int8)
    pq.write_table(pa.table({"x": zeros, "y": zeros}), path, compression="zstd")
    refuse("Parquet with 50 million rows of zeros", path)
    texts = pa.table({"x": pa.repeat("a" * 60_000, 10_000), "y": zeros[:10_000]})
    pq.write_table(texts, path, compression="zstd", use_dictionary=False)
    refuse("Parquet that unpacks to 600 MB", path)
    pq.write_table(table_of(100_000), path)
    path.write_bytes(path.read_bytes()[:-1000])
    refuse("Parquet that is cut short", path)

    path = work / "bad.gz"
    endless = gzip.compress(b"1" * 1_000_000) * 1000
    path.write_bytes(gzip.compress(b"@relation r\n@attribute x real\n@attribute y real\n@data\n") + endless)
    refuse("gzipped ARFF with a line of 1 GB", path)
    path.write_bytes(gzip.compress(b"x y\n1 a\n2 b\n") + endless)
    refuse("gzipped spaces with a line of 1 GB", path)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        bad_files(Path(work))
        sound_files(Path(work))


if __name__ == "__main__":
    main()
