"""`kdviz gate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kdviz.cli.terminal import AsJson, StudyFolder, err, out
from kdviz.errors import KdvizError
from kdviz.files.access import expanded, replacing
from kdviz.similarity import CLASS_MARGIN, MARGIN

EXIT_STATUS = {"pass": 0, "worse": 3, "undecided": 4}


def gate(
    folder: StudyFolder,
    candidate: Annotated[str, typer.Option(metavar="NAME", help="The network to judge.")],
    reference: Annotated[str, typer.Option(metavar="NAME", help="The network to live up to.")],
    margin: Annotated[
        float, typer.Option(help="The drop in accuracy that is allowed. 0.02 is two points.")
    ] = MARGIN,
    class_margin: Annotated[
        float, typer.Option(help="The drop that is allowed in any one class.")
    ] = CLASS_MARGIN,
    file: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE.html", help="Also write the verdict as one A4 page."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Judge a candidate against a reference. Exit with 0 for a pass, 3 if worse, 4 if undecided."""
    from kdviz.findings.gate import gate as run_gate
    from kdviz.findings.gate_words import reasons
    from kdviz.study.study import Study

    if file and file.suffix.lower() not in (".html", ".htm"):
        raise KdvizError(f"--out {file} must end in .html. For a PDF, print that from a browser.")
    result = run_gate(study := Study(folder), candidate, reference, margin, class_margin)
    if file:
        from kdviz.exports.sheet import sheet

        with replacing(file := expanded(file)) as draft:
            draft.write_text(sheet(study, result), encoding="utf-8")
        err.print(f"Wrote {file}")
    if as_json:
        values = asdict(result)
        judged = {role: values[role] for role in ("candidate", "reference")}
        names = {"candidate": candidate, "reference": reference, "judged": judged}
        print(json.dumps(values | names | {"reasons": list(reasons(result))}, indent=2))
    else:
        out.print("\n".join(reasons(result)))
    raise typer.Exit(EXIT_STATUS[result.verdict])
