"""A study's findings as text, JSON, CSV, LaTeX and HTML, and its raw maps as NPZ."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from kdviz.exports import sheets
from kdviz.exports.latex import as_latex
from kdviz.findings.conclusions import accuracy_words, conclusions
from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.findings.predictions import covered, read_predictions
from kdviz.findings.rows import Report
from kdviz.findings.stacks import read_foregrounds, read_maps
from kdviz.study.study import Study


def as_json(_: Study, report: Report) -> str:
    return json.dumps(report.as_dict(), indent=2) + "\n"


def as_text(study: Study, report: Report) -> str:
    console = Console(
        file=(text := io.StringIO()), width=400, markup=False, emoji=False, color_system=None
    )
    console.print(f"{report.title}: {sheets.settings_line(report)}\n")
    console.print(f"Accuracy. {accuracy_words(study.manifest, report)}")
    console.print(
        "\n".join([report.trust, *(f"Warning: {w}" for w in sheets.warnings(report)), ""])
    )
    for pooled in (one for one in conclusions(study.manifest, report) if one.seeds > 1):
        for number, (verdict, how) in pooled.hypotheses.items():
            console.print(f"{pooled.name}. {HYPOTHESES[number]}: {verdict}. {how}")
    for row in report.hypotheses:
        console.print(f"{row.pair}. {row.claim}: {row.verdict}. {row.how}")
    for sheet in sheets.sheets(report):
        table = Table(*sheet.headings, box=None, pad_edge=False)
        for column in table.columns[sheet.labels :]:
            column.justify = "right"
        for cells in sheet.rows:
            table.add_row(*cells)
        console.print(f"\n{sheet.title}")
        console.print(table)
    legend = "; ".join(f"{metric.symbol}: {metric.words}" for metric in METRICS.values())
    caveats = [sheets.CONTRAST, sheets.ONE_SAMPLE] if report.pairs else [sheets.CONTRAST]
    if report.controls:
        caveats.append(sheets.CONTROLS)
    console.print("\n".join(["", f"{legend}.", *caveats, *sheets.remarks(report)]))
    return text.getvalue()


def as_csv(study: Study, report: Report) -> str:
    """All tables in one, unrounded. The first column says which table a row is from."""
    settings = {"b": report.b, "convention": report.convention.name}
    tables = report.tables() | {"predictions": list(_prediction_rows(study))}
    rows = [{"table": table, **settings, **row} for table, own in tables.items() for row in own]
    whole = {"grain": report.grain, "model_labelled": len(study.model_labelled(study.counted))}
    columns = [*dict.fromkeys(column for row in rows for column in row), *whole]
    rows = [row | whole for row in rows]
    writer = csv.DictWriter(text := io.StringIO(), columns)
    writer.writeheader()
    writer.writerows({column: _inert(value) for column, value in row.items()} for row in rows)
    return f"\ufeff{text.getvalue()}"  # without the mark, Excel misreads names that are not ASCII


def _prediction_rows(study: Study) -> Iterator[dict[str, object]]:
    """Of each network's last checkpoint."""
    whole = covered(study)
    for name, network in study.networks.items():
        p = read_predictions(whole, network, whole.listing.photos, network.measured[-1:])
        for row in np.flatnonzero(p.output[:, 0] >= 0):
            yield {
                "network": name,
                "photo": p.photos[row],
                "label": p.labels[row],
                "prediction": p.name(p.output[row, 0]),
                "probability": p.probability[row, 0],
                "right": None if np.isnan(p.right[row, 0]) else bool(p.right[row, 0]),
            }


def _inert(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    if isinstance(value, list):
        return " ".join(str(item) for item in value if item is not None)
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def as_npz(study: Study, _: Report) -> bytes:
    """One row for each network, layer and epoch. Names are text arrays, which need no pickle."""
    photos = study.listing.photos
    stages = [
        (n, c, layer)
        for n in study.networks.values()
        for layer in n.spec.layers
        for c in n.measured
    ]
    entropy, errors, __ = read_maps(study, [study.map_key(*stage) for stage in stages], photos)
    arrays: dict[str, Any] = {
        "entropy": entropy.swapaxes(0, 1).astype(np.float32),
        "error": errors.T,
        "network": np.array([network.name for network, _, _ in stages], dtype=str),
        "epoch": np.array([-1 if c.epoch is None else c.epoch for _, c, _ in stages]),
        "layer": np.array([layer for _, _, layer in stages], dtype=str),
        "photo": np.array([photo.name for photo in photos], dtype=str),
        "label": np.array([photo.label or "" for photo in photos], dtype=str),
        "grain": np.array(study.grain),
        "foreground": read_foregrounds(study, photos)[0],
        "model_labelled": np.isin([p.name for p in photos], list(study.model_labelled(photos))),
        **_prediction_arrays(study),
    }
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _prediction_arrays(study: Study) -> dict[str, Any]:
    """One row for each network and epoch, and a column for each of all the photos."""
    whole = covered(study)
    photos = whole.listing.photos
    every = {
        name: read_predictions(whole, n, photos, n.measured) for name, n in study.networks.items()
    }
    rows = [(name, p, column) for name, p in every.items() for column in range(len(p.epochs))]
    return {
        "prediction": np.array([p.output[:, c] for _, p, c in rows], np.int32),
        "prediction_probability": np.array([p.probability[:, c] for _, p, c in rows], np.float32),
        "prediction_right": np.array([p.right[:, c] for _, p, c in rows], np.float32),
        "prediction_network": np.array([name for name, _, _ in rows], dtype=str),
        "prediction_epoch": np.array(
            [-1 if p.epochs[c] is None else p.epochs[c] for _, p, c in rows]
        ),
        "prediction_photo": np.array([photo.name for photo in photos], dtype=str),
        "prediction_label": np.array([photo.label or "" for photo in photos], dtype=str),
    }


def as_html(study: Study, report: Report) -> str:
    from kdviz.exports.page import page  # only this format needs Plotly

    return page(study, report)


FORMATS: dict[str, Callable[[Study, Report], str | bytes]] = {
    ".html": as_html,
    ".csv": as_csv,
    ".tex": as_latex,
    ".npz": as_npz,
    ".json": as_json,
    ".txt": as_text,
}


def export(study: Study, report: Report, suffix: str) -> bytes:
    content = FORMATS[suffix](study, report)
    return content.encode() if isinstance(content, str) else content
