"""Writes the files in tables/, with the libraries that users write them with. All values are invented.

Run it in this folder, with pandas, pyarrow, openpyxl and Rscript. Each file named fruit.* or fruit-* holds one table.
"""

import datetime as dt
import subprocess
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.utils.datetime import CALENDAR_MAC_1904

OUT = Path("tables")

R_SCRIPT = """
fruit <- read.csv("fruit.csv", check.names = FALSE, na.strings = "", encoding = "UTF-8")
write.table(fruit, "fruit-r-plain.txt", row.names = FALSE)
write.table(fruit, "fruit-r-commas.txt", row.names = FALSE, dec = ",")
write.table(fruit, "fruit-r.txt")
rownames(fruit) <- paste("tree", letters[seq_len(nrow(fruit))])
write.table(fruit, "fruit-r-semicolons.csv", sep = ";", qmethod = "double")
write.table(fruit, "fruit-r-tabs.tsv", sep = "\\t", quote = TRUE, qmethod = "double")
"""


def fruit() -> pd.DataFrame:
    return pd.DataFrame(
        {
            "width": [1.125, 2.5, 3.14159, -4.0, 0.000015, 6.25],
            "mass (g)": pd.array([1200, None, 2500000, 7, 8, 9], dtype="Int64"),
            "ripe": [True, False, True, True, False, False],
            "farm": ["Åsa's, north", 'the "old" one', "50% hill", "50% hill", "Åsa's, north", "50% hill"],
            "kind": ["pêche", "plum", "pêche", "plum", "fig", "fig"],
        }
    )


def write_workbooks(frame: pd.DataFrame) -> None:
    frame.to_excel(OUT / "fruit.xlsx", index=False)

    # A report: an empty sheet, a hidden one, titles, a margin, rounded display, a failed formula and more sheets.
    book = openpyxl.Workbook()
    hidden = book.create_sheet("Lists")
    hidden.append(["a", "b"])
    hidden.sheet_state = "hidden"
    sheet = book.create_sheet("Harvest")
    sheet["A1"] = "Harvest, 2024"
    sheet["C2"] = "All farms"
    sheet.merge_cells("C2:G2")
    rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), "#DIV/0!").values.tolist()]
    for i, row in enumerate(rows):
        line = 4 + i + (i > 3)
        for j, value in enumerate(row):
            sheet.cell(line, 3 + j, value)
        sheet.cell(line, 3).number_format = ["0%", "0.0", '0.0 "days"', "[Red]0.0E+00"][i % 4]
        sheet.cell(line, 4).number_format = "#,##0.00 [$€-407]"
        sheet.cell(line, 9).number_format = "0.0"  # a style, and no value
    other = book.create_sheet("Other year")
    for row in [["x", "y"], [1, "a"], [2, "b"]]:
        other.append(row)
    book.save(OUT / "fruit-report.xlsx")

    for name in ["types.xlsx", "types-1904.xlsx"]:
        book = openpyxl.Workbook()
        if "1904" in name:
            book.epoch = CALENDAR_MAC_1904
        sheet = book.worksheets[0]
        sheet.append(["day", "short", "moment", "time", "span", "text", "sum", "yes"])
        day = dt.date(2024, 2, 29)
        moment = dt.datetime(1999, 12, 31, 23, 59, 58)
        sheet.append([day, day, moment, dt.time(7, 30), dt.timedelta(hours=30), "00123", "=1+2", True])
        sheet["A2"].number_format = "d mmm yy"
        sheet["B2"].number_format = "mm-dd-yy"  # which is built in
        sheet["F2"].number_format = "d mmm yy"
        book.save(OUT / name)


def write_parquet(frame: pd.DataFrame) -> None:
    frame.to_parquet(OUT / "fruit.parquet")
    narrow = frame.astype({"width": "float32", "farm": "category", "kind": "category"})
    narrow.set_axis([9, 3, 4, 8, 1, 0]).to_parquet(OUT / "fruit-indexed.parquet", compression="zstd", row_group_size=4)
    table = pa.Table.from_pandas(frame).replace_schema_metadata()
    for codec in ["none", "gzip", "brotli", "lz4"]:
        pq.write_table(
            table,
            OUT / f"fruit-{codec}.parquet",
            compression=codec,
            data_page_version="2.0" if codec == "gzip" else "1.0",
            use_dictionary=codec != "lz4",
            store_schema=False,
            write_statistics=False,
            write_page_checksum=codec == "brotli",
        )
    frame.set_axis(pd.Index(list("uvwxyz"), name="tree")).to_parquet(OUT / "named-index.parquet")

    nested = table.add_column(0, "tags", pa.array([[1, 2]] * 6))
    nested = nested.add_column(2, "place", pa.array([{"x": 1, "y": 2}] * 6))
    pq.write_table(nested, OUT / "nested.parquet", store_schema=False)

    moment = dt.datetime(1969, 12, 31, 23, 59, 58, 250000)
    columns = {
        "int8": pa.array([-128], pa.int8()),
        "uint32": pa.array([2**32 - 1], pa.uint32()),
        "uint64": pa.array([2**64 - 1], pa.uint64()),
        "half": pa.array(np.array([0.375], np.float16)),
        "single": pa.array([0.1], pa.float32()),
        "whole": pa.array([2e6]),
        "small decimal": pa.array([Decimal("-1.50")], pa.decimal128(5, 2)),
        "wide decimal": pa.array([Decimal("-12345678901234567890.125")], pa.decimal128(30, 4)),
        "day": pa.array([dt.date(2024, 2, 29)]),
        "time": pa.array([dt.time(7, 30)], pa.time32("ms")),
        "moment": pa.array([moment], pa.timestamp("ns")),
        "uuid": pa.array([uuid.UUID(int=255).bytes], pa.uuid()),
        "nothing": pa.array([None]),
    }
    types = pa.concat_tables([pa.table(columns), pa.table({k: pa.nulls(1, v.type) for k, v in columns.items()})])
    pq.write_table(types, OUT / "types.parquet", store_schema=False, write_statistics=False)
    pq.write_table(
        types,
        OUT / "types-spark.parquet",
        store_schema=False,
        write_statistics=False,
        use_deprecated_int96_timestamps=True,
        store_decimal_as_integer=True,
    )


def main() -> None:
    OUT.mkdir(exist_ok=True)
    frame = fruit()
    frame.to_csv(OUT / "fruit.csv", index=False)
    write_workbooks(frame)
    write_parquet(frame)
    subprocess.run(["Rscript", "-e", R_SCRIPT], cwd=OUT, check=True)


if __name__ == "__main__":
    main()
