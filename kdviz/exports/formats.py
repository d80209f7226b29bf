"""A study's findings as text, JSON, CSV, LaTeX and HTML, and its raw maps as NPZ."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kdviz.exports.latex import as_latex
from kdviz.exports.page import as_html
from kdviz.exports.text import as_text
from kdviz.findings.predictions import covered, read_predictions
from kdviz.findings.report import Report
from kdviz.findings.stacks import read_foregrounds
from kdviz.study.scope import Scope
from kdviz.study.study import Study


def as_json(report: Report) -> str:
    return json.dumps(report.as_dict(), indent=2) + "\n"


def as_csv(report: Report) -> str:
    """All tables in one, unrounded. The first column says which table a row is from."""
    study, scope = report.evidence.study, report.scope
    settings = {"b": scope.b, "convention": scope.convention}
    tables = report.tables() | {"predictions": list(_prediction_rows(study, report.evidence.scope))}
    rows = [{"table": table, **settings, **row} for table, own in tables.items() for row in own]
    remarks = study.foregrounds.remarks(report.evidence.scope.photos.counted)
    whole: dict[str, object] = {
        "grain": scope.grain,
        "model_labelled": remarks.count("model-labelled"),
        "edited": remarks.count("edited"),
    }
    whole |= {"planted": scope.alteration.name} if scope.alteration else {}
    columns = [*dict.fromkeys(column for row in rows for column in row), *whole]
    rows = [row | whole for row in rows]
    writer = csv.DictWriter(text := io.StringIO(), columns)
    writer.writeheader()
    writer.writerows({column: _inert(value) for column, value in row.items()} for row in rows)
    return f"\ufeff{text.getvalue()}"  # without the mark, Excel misreads names that are not ASCII


def _prediction_rows(study: Study, scope: Scope) -> Iterator[dict[str, object]]:
    """A row for each prediction of each network's last checkpoint."""
    photos = covered(study, scope).listed
    for name, network in study.networks.items():
        p = read_predictions(study, network, photos, network.measured[-1:])
        for row in np.flatnonzero((p.output[:, 0] >= 0) & (p.outputs > 0)):
            yield {
                "network": name,
                "photo": p.photos[row],
                "label": p.labels[row],
                "prediction": p.name(p.output[row, 0]),
                "probability": p.probability[row, 0],
                "right": None if np.isnan(p.right[row, 0]) else bool(p.right[row, 0]),
            }


def _inert(value: object) -> object:
    """Make a CSV cell. Text that a spreadsheet would run as a formula gets a leading quote."""
    if isinstance(value, list):
        return " ".join(str(item) for item in value if item is not None)
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def as_npz(report: Report) -> bytes:
    """One row for each network, layer and epoch. Names are text arrays, which need no pickle."""
    study, scope = report.evidence.study, report.evidence.scope
    photos = scope.photos.listed
    stages = [
        (n, c, layer)
        for n in study.networks.values()
        for layer in n.spec.layers
        for c in n.measured
    ]
    stored = study.results.maps([scope.maps.key(*stage) for stage in stages], photos)
    remarks = np.array(study.foregrounds.remarks(photos), dtype=str)
    arrays: dict[str, Any] = {
        "entropy": stored.entropy.swapaxes(0, 1).astype(np.float32),
        "error": stored.error.T,
        "network": np.array([network.name for network, _, _ in stages], dtype=str),
        "epoch": np.array([-1 if c.epoch is None else c.epoch for _, c, _ in stages]),
        "layer": np.array([layer for _, _, layer in stages], dtype=str),
        "photo": np.array([photo.name for photo in photos], dtype=str),
        "label": np.array([photo.label or "" for photo in photos], dtype=str),
        "grain": np.array(scope.maps.grain),
        "planted": np.array(scope.alteration.name if scope.alteration else ""),
        "foreground": read_foregrounds(study, photos)[0],
        "model_labelled": remarks == "model-labelled",
        "edited": remarks == "edited",
        **_prediction_arrays(study, scope),
    }
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _prediction_arrays(study: Study, scope: Scope) -> dict[str, Any]:
    """One row for each network and epoch, and a column for each of all the photos."""
    photos = covered(study, scope).listed
    every = {
        name: read_predictions(study, n, photos, n.measured) for name, n in study.networks.items()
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


FORMATS: dict[str, Callable[[Report], str | bytes]] = {
    ".html": as_html,
    ".csv": as_csv,
    ".tex": as_latex,
    ".npz": as_npz,
    ".json": as_json,
    ".txt": as_text,
}


def export(report: Report, suffix: str) -> bytes:
    content = FORMATS[suffix](report)
    return content.encode() if isinstance(content, str) else content
