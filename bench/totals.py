"""FOLDER [READER]: prints as JSON the totals of the rows there, be they an Iceberg table, Parquet files or JSON files.

READER is as for load_with_duckdb.py. Every total is a sum over rows, so it does not depend on their order, and
n copies of the rows give n times as much.
"""

import json
import sys
from pathlib import Path

import duckdb
from pyiceberg.catalog.sql import SqlCatalog


def address(path: str) -> str:
    return ", ".join(f"{path}.address.{name}" for name in ("address1", "address2", "city", "postCode", "state"))


# Fields are taken one by one, since writers differ in their order, their case and their types for ids and times.
TOTALS = f"""
    count(*) AS rows,
    count(shippingInfo) AS shipping_rows,
    sum(len(data.items)) AS items,
    sum(round(netTotal * 100)::BIGINT) AS net_total_cents,
    sum(hash(row(
        orderId::TEXT, orderNumber, orderDate::TIMESTAMP, orderType, netTotal, taxRate, gift,
        customer.email, customer.firstName, customer.lastName, {address("customer")}, {address("shippingInfo")},
        [row(item.itemId, item.name, item.category, item.quantity, item.unitPrice) FOR item IN data.items]
    )::TEXT)) AS hash_of_all_values
"""


def flat_totals(rows: duckdb.DuckDBPyRelation) -> str:
    """For rows that are not orders. The names and types of their columns count too."""
    names = sorted(name for name in rows.columns if not name.startswith("_x24"))  # Parquet has that for `$`.
    types = dict(zip(rows.columns, rows.types, strict=True))
    columns = ", ".join(f"{name} {types[name]}" for name in names)
    return f"""count(*) AS rows, sum(hash('{columns}')) AS hash_of_columns,
               sum(hash({", ".join(names)})) AS hash_of_all_values"""


def orders_in(folder: Path) -> duckdb.DuckDBPyRelation:
    if (folder / "catalog.db").exists():
        table = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db").load_table("shop.orders_raw")
        committed = [task.file.file_path.removeprefix("file://") for task in table.scan().plan_files()]
        return duckdb.read_parquet(committed, union_by_name=True)
    if any(folder.glob("*.parquet")):
        return duckdb.read_parquet(f"{folder}/*.parquet", union_by_name=True)
    return duckdb.read_json(f"{folder}/*.json")


if __name__ == "__main__":
    duckdb.execute("SET enable_progress_bar = false")
    folder = Path(sys.argv[1])
    rows = duckdb.sql("FROM " + sys.argv[2].replace("@", f"'{folder}/*'")) if sys.argv[2:] else orders_in(folder)
    assert rows is not None
    totals = rows.aggregate(TOTALS if "orderid" in map(str.lower, rows.columns) else flat_totals(rows))
    [values] = totals.fetchall()
    print(json.dumps(dict(zip(totals.columns, values, strict=True))))
