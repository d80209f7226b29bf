"""`kdviz gate`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from kdviz.cli.terminal import AsJson, StudyFolder, out

MARGIN, CLASS_MARGIN = 0.02, 0.1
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
    as_json: AsJson = False,
) -> None:
    """Judge a candidate against a reference. Exit with 0 for a pass, 3 if worse, 4 if undecided."""
    from kdviz.findings.gate import gate as run_gate
    from kdviz.findings.gate_words import reasons
    from kdviz.study.study import Study

    result = run_gate(Study(folder), candidate, reference, margin, class_margin)
    if as_json:
        values = asdict(result)
        judged = {role: values[role] for role in ("candidate", "reference")}
        names = {"candidate": candidate, "reference": reference, "judged": judged}
        print(json.dumps(values | names | {"reasons": list(reasons(result))}, indent=2))
    else:
        out.print("\n".join(reasons(result)))
    raise typer.Exit(EXIT_STATUS[result.verdict])
