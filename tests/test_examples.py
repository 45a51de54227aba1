import runpy
import sys
from pathlib import Path

from tests.support import shared_file

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, monkeypatch, *arguments):
    """The example's variables."""
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_sentence_head_takes_a_list_and_gives_strings(monkeypatch):
    found = run("sentence_head.py", monkeypatch)
    assert isinstance(found["labels"], list)
    assert found["predictions"].tolist() == ["billing", "delivery", "login"]
    assert found["chances"].shape == (3, 3)


def test_the_genes_that_differ_are_found(monkeypatch):
    found = run("gene_expression.py", monkeypatch)
    assert found["assessment"].performance.error.high < 0.25
    assert all(int(name.removeprefix("gene_")) < 20 for name in found["top_genes"])


def test_the_gene_example_reads_a_real_table(monkeypatch):
    found = run("gene_expression.py", monkeypatch, shared_file("data/tables/colon.csv.gz"))
    assert found["assessment"].performance.error.estimate < 0.25


def test_the_polars_pipeline_learns_from_the_column_it_makes(monkeypatch):
    found = run("polars_pipeline.py", monkeypatch)
    assert found["accuracy"] > 0.75
    assert "tickets_per_year" in list(found["pipeline"][-1].explain().importance)[:2]
    assert found["scored"]["risk"].is_between(0, 1).all()


def test_the_network_trains(monkeypatch):
    found = run("torch_training.py", monkeypatch)
    assert found["accuracy"] > 0.85
    assert found["distances"].isfinite().all()
