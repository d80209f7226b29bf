"""Two training methods set against each other, on Findings and on Likeness."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from kdviz.exports import sheets
from kdviz.findings.rows import MethodRow
from kdviz.study.study import Study
from kdviz.ui.controls import select
from kdviz.ui.shell import notices

OPPOSITE = {"higher": "lower", "lower": "higher"}


def show_methods(study: Study, rows: Sequence[MethodRow]) -> None:
    """`rows` has each pair of methods once, in either order."""
    if all(row.verdict == "no data" for row in rows):
        return
    st.subheader("One method against another", anchor=False)
    names = list(dict.fromkeys(name for row in rows for name in (row.method, row.against)))
    choosing, table = st.columns([1, 3], gap="large")
    with choosing:
        one = select("Method", names, "method")
        others = [name for name in names if name != one]
        other = select("minus", others, "against", others[-1])
    chosen = [row for row in rows if {row.method, row.against} == {one, other}]
    chosen = [row if row.method == one else _reversed(row) for row in chosen]
    with table:
        notices.table(study, sheets.methods(chosen))
        st.caption(
            f"{chosen[0].seeds} seeds against {chosen[0].against_seeds}. {sheets.OVER_SEEDS}"
        )


def _reversed(row: MethodRow) -> MethodRow:
    return replace(
        row,
        method=row.against,
        against=row.method,
        seeds=row.against_seeds,
        against_seeds=row.seeds,
        difference=-row.difference,
        low=-row.high,
        high=-row.low,
        verdict=OPPOSITE.get(row.verdict, row.verdict),
    )
