"""A table with far more genes than samples.

Run with a CSV file that has a row per sample, a column per gene and the class last. Without
one, a table is simulated in which only the first 20 of 2,000 genes differ between the classes.
"""

import sys

import numpy as np
import polars as pl

from firmline import assess


def simulated():
    generator = np.random.default_rng(0)
    is_tumour = np.arange(60) % 2 == 0
    logs = generator.normal(generator.uniform(3, 8, 2000), 0.6, (60, 2000))
    logs[is_tumour, :20] += 0.8
    genes = pl.DataFrame(np.exp(logs), schema=[f"gene_{number}" for number in range(2000)])
    return genes.with_columns(tissue=pl.Series(np.where(is_tumour, "tumour", "normal")))


table = pl.read_csv(sys.argv[1], infer_schema_length=None) if len(sys.argv) > 1 else simulated()

# Pass every gene. Choosing genes by their link to the class first would flatter the error.
assessment = assess(table[:, :-1], table[:, -1])

# So wide a table separates whatever its labels are, and the warning says so.
print(assessment)
top_genes = list(assessment.model.explain().importance)[:10]
print("Most telling genes:", ", ".join(top_genes))
