"""A report's tables as LaTeX that pdflatex compiles, whatever the networks are called."""

import re
import unicodedata
from collections.abc import Iterator

from kdviz.findings.prerequisites import foreground_note
from kdviz.findings.report import Report
from kdviz.reports.blocks import Cell, Table, caption, walk
from kdviz.reports.whole import whole_report

HEADING = r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit."
SHRINK = (
    r"\ifdefined\resizebox\ifdim\wd0>\textwidth\sbox0{\resizebox{\textwidth}{!}{\usebox0}}\fi\fi"
)
MOST_LINES = 30  # of one float, which leaves a page room for a long caption
MOST_FLOATS = 16  # that LaTeX is left to hold at once
METRICS = {"N_fg": r"$N_\mathrm{fg}$", "N_bg": r"$N_\mathrm{bg}$"} | {
    "D_mean": r"$D_\mathrm{mean}$",
    "D_std": r"$D_\mathrm{std}$",
    "D_std (root)": r"$D_\mathrm{std}$ (root)",
}
TEXT = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "—": "---",
    "’": "'",
    "\N{FRACTION SLASH}": "/",
}
MATH = {
    "−": "-",
    "±": r"\pm",
    "×": r"\times",
    "·": r"\cdot",
    "→": r"\to",
    "←": r"\leftarrow",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "≠": r"\neq",
    "∞": r"\infty",
    "ℓ": r"\ell",  # noqa: RUF001
    "‖": r"\|",
    "ς": r"\varsigma",
    "∆": r"\Delta",
}
GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικλμνξπρστυφχψω"
} | {"λ": "lambda", "ε": "varepsilon"}
MATH |= {letter: f"\\{name}" for letter, name in GREEK.items()}
MATH |= {letter: f"\\{GREEK[letter.lower()].capitalize()}" for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
# What LaTeX reads from UTF-8 by itself and has in its default fonts.
NATIVE = re.compile(
    "[ -~°§©“”…ßÆæØøŒœŁłÀ-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ýÿ]|[ĆćČčĎďĚěĞğİŃńŇňŐőŘřŚśŞşŠšŤťŮůŰűŹ-ž]"
)


def escaped(text: str) -> str:
    return METRICS.get(text) or "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    """One that pdflatex lacks is spelled as its code point there. XeLaTeX and LuaLaTeX get it."""
    if character in TEXT:
        return TEXT[character]
    if character in MATH:
        return f"${MATH[character]}$"
    if NATIVE.match(character):
        return character
    if character.isspace():
        return " "
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        position = unicodedata.decomposition(character).split()[0]
        command = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}.get(position, "")
        return f"{command}{{{escaped(plain)}}}"
    code = f"U+{ord(character):04X}"
    return (
        rf"\ifdefined\Umathcode {character}\else {code}\fi{{}}" if character.isprintable() else code
    )


def _cell(cell: Cell) -> str:
    """An interval stands under its value, or a table of several would be too wide to read."""
    if isinstance(cell, str):
        return escaped(cell)
    lines = r"\\\scriptsize ".join(map(escaped, cell))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}"


def _floats(table: Table, words: str) -> Iterator[str]:
    """The table in floats that each fit on a page. `longtable` would fail in two columns."""
    height = max(1 if isinstance(cell, str) else len(cell) for row in table.rows for cell in row)
    head, *body = (" & ".join(map(_cell, row)) + r" \\" for row in (table.headings, *table.rows))
    alignment, step = ("l" * table.labels).ljust(len(table.headings), "r"), MOST_LINES // height
    for first in range(0, len(body), step):
        title = table.title.split(": ")[-1].capitalize()
        said = (
            f"{title}, continued. {table.scope and table.scope.sentence}"
            if first
            else f"{title}. {words}"
        )
        lines = [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{escaped(said)}}}",
            r"\sbox0{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", head, r"\midrule", *body[first : first + step], r"\bottomrule"),
            r"\end{tabular}}",
            SHRINK,
            r"\usebox0",
            r"\end{table*}",
        ]
        yield "\n".join(lines) + "\n"


def as_latex(report: Report) -> str:
    study = report.evidence.study
    floats: list[str] = []
    of_counts = [foreground_note(study, report.evidence.scope.photos.counted)]
    of_counts += [
        text
        for one in report.conclusions
        if one.comparison.leads
        for text in (one.warning, one.note)
    ]
    for table in walk(whole_report(report, report.evidence.likeness)):
        if isinstance(table, Table) and table.scope:
            words = [
                f"{study.title}.",
                caption(table),
                *(of_counts if table.scope.b is not None else []),
            ]
            floats += _floats(table, " ".join(dict.fromkeys(filter(None, words))))
    runs = ("\n".join(floats[at : at + MOST_FLOATS]) for at in range(0, len(floats), MOST_FLOATS))
    return f"{HEADING}\n" + "\\clearpage\n".join(runs)
