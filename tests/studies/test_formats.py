import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from emocue.studies.formats import render_latex, render_markdown
from emocue.studies.statistics import Summary, compute_paired_p, summarise_values
from emocue.studies.tables import Column, Table


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(0, 1000)), min_size=2, max_size=8))
def test_compute_paired_p_matches_scipy(pairs):
    assume(len({a - b for a, b in pairs}) > 1)
    one, other = ([score / 10 for score in scores] for scores in zip(*pairs, strict=True))
    by_seed = dict(enumerate(one)), dict(reversed(list(enumerate(other)))) | {99: 0.0}
    assert compute_paired_p(*by_seed) == pytest.approx(stats.ttest_rel(one, other).pvalue)


def test_undefined_deviation_and_p_are_none():
    assert summarise_values([60.0]) == Summary(60.0, None)
    assert summarise_values([1, 2, 3]) == Summary(2, 1)
    assert compute_paired_p({0: 1.0}, {0: 2.0}) is None
    assert compute_paired_p({0: 1.1, 1: 2.1}, {0: 1.0, 1: 2.0}) is None


def test_markdown_and_latex_escape_names():
    name = "[a_b] | <i>\n50% & \\input{x}"
    tables = [Table("T", "", [Column("Variant", [name]), Column("F1", [Summary(1, 0.5)])])]
    assert r"| \[a_b\] \| \<i\> 50% \& \\input{x} | 1.00 ± 0.50 |" in render_markdown("S", tables)
    assert (
        r"{[}a\_b{]} \textbar{} \textless{}i\textgreater{} 50\% \& \textbackslash{}input\{x\}"
        r" & 1.00 $\pm$ 0.50 \\"
    ) in render_latex("S", tables)
