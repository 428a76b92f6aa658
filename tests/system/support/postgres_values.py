"""Values that PostgreSQL gives alike by its own protocol and through ODBC."""

import datetime as dt
import math
from decimal import Decimal

# The source's type, a value, the lake's type, and the value there.
COMMON_VALUES = [
    ("boolean", "true", "boolean", True),
    ("smallint", "-32768", "int", -32768),
    ("bigint", "-9223372036854775808", "long", -(2**63)),
    ("real", "0.15625", "float", 0.15625),
    ("double precision", "0.1::float8 + 0.2", "double", 0.1 + 0.2),
    ("double precision", "'-Infinity'", "double", -math.inf),
    ("decimal(30,10)", "98765432109876.0000000019", "decimal(30, 10)", Decimal("98765432109876.0000000019")),
    ("decimal(50,2)", "1" * 48 + ".25", "string", "1" * 48 + ".25"),
    ("date", "'0001-01-01'", "date", dt.date(1, 1, 1)),
    ("time", "'08:30:00.000001'", "time", dt.time(8, 30, 0, 1)),
    ("timestamptz", "'2025-06-01 10:00:00.00025+02'", "timestamptz", dt.datetime(2025, 6, 1, 8, 0, 0, 250, dt.UTC)),
]
