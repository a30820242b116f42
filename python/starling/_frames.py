"""Makes pandas data frames. Pandas is optional, so it is imported only when a frame is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from starling._records import Record

if TYPE_CHECKING:
    from pandas import DataFrame

# A summary has these both as fields and under `metrics`.
_ALSO_FIELDS = ("accuracy", "loss", "train_loss")


def frame(rows: Sequence[Record], first: Sequence[str]) -> "DataFrame":
    """Returns a frame that starts with the columns `first`, even if it has no rows.

    Each entry of a row's `metrics` gets a column of its name, or `metrics.NAME` if a field has that name.
    """
    try:
        import pandas
    except ImportError as error:
        raise ImportError("Starling's data frames need pandas; run `pip install pandas`", name="pandas") from error

    fields = dict.fromkeys([*first, *(name for row in rows for name in row if name != "metrics")])
    metrics = sorted({name for row in rows for name in row.get("metrics", ())})
    columns = {name: [row.get(name) for row in rows] for name in fields}
    for name in metrics:
        if name in _ALSO_FIELDS and name in fields:
            continue
        column = name
        while column in columns:
            column = f"metrics.{column}"
        columns[column] = [row.get("metrics", {}).get(name) for row in rows]
    # A column of nothing but None would have the type object, on which arithmetic fails.
    return pandas.DataFrame({
        name: pandas.Series(values, dtype=float if all(value is None for value in values) else None)
        for name, values in columns.items()
    })
