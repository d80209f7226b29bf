"""Numbers rounded for people to read, and the sentences that several pages share."""

import math

from kdviz.findings.intervals import Interval
from kdviz.findings.report import Report
from kdviz.reports.blocks import BLANK, Cell

ONE_SAMPLE = (
    "One trained pair is one sample. The intervals cover the choice of photos, not the luck of "
    "training: another seed can give another verdict."
)
OVER_SEEDS = (
    "The intervals of a method cover both the choice of photos and the luck of training. "
    "With few seeds they are wide."
)
PAPER = (
    "Cheng, Rao, Chen and Zhang, "
    "“Explaining Knowledge Distillation by Quantifying the Knowledge”, CVPR 2020"
)


def number(value: float, signed: bool = False) -> str:
    """Two decimals, or two significant digits for what is smaller than those can show."""
    if math.isnan(value):
        return BLANK
    digits = (
        2 if abs(value) >= 0.095 or value == 0 else min(6, 1 - math.floor(math.log10(abs(value))))
    )
    return f"{value:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def nats(value: float) -> str:
    """Signed, with the same two decimals all down a column."""
    return BLANK if math.isnan(value) else f"{value:+z.2f}".replace("-", "−")


def percent(value: float, signed: bool = False) -> str:
    return BLANK if math.isnan(value) else f"{value:{'+' if signed else ''}.1%}".replace("-", "−")


def count(value: float | None) -> str:
    return BLANK if value is None or math.isnan(value) else f"{value:,.0f}"


def interval(low: float, high: float, share: bool = False, signed: bool = True) -> str:
    text = percent if share else number
    return "no interval" if math.isnan(low) else f"{text(low, signed)} to {text(high, signed)}"


def with_interval(span: Interval, share: bool = False, verdict: str | None = None) -> Cell:
    """A value over its interval. One with a `verdict` is a difference, and gets its sign."""
    value = (percent if share else number)(span.mean, signed := verdict is not None)
    ends = not math.isnan(span.low) and interval(span.low, span.high, share, signed)
    below = [words for words in (ends, verdict) if words]
    return (value, *below) if below and (value != BLANK or verdict == "withheld") else value


def kind_of_maps(grain: float) -> str:
    if not grain:
        return "The maps are as published: measured on the clean photo."
    return (
        f"The maps are with grain {grain:g}: measured on the photo with strong noise added, so "
        "that smooth backdrops stop counting as kept. Grain is kdviz's addition, and no part of "
        "the paper."
    )


def settings_line(report: Report) -> str:
    manifest = report.evidence.study.manifest
    return f"{report.scope}, {manifest.method} solver, noise seed {manifest.seed}"
