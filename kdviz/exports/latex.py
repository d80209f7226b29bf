"""A report's tables as LaTeX that pdflatex compiles, whatever the networks are called."""

import re
import unicodedata

from kdviz.exports import sheets
from kdviz.findings.prerequisites import model_labelled_note
from kdviz.findings.rows import Report
from kdviz.study.study import Study

HEADING = r"% Needs \usepackage{booktabs}. With graphicx too, a wide table shrinks to fit."
SHRINK = (
    r"\ifdefined\resizebox\ifdim\wd0>\textwidth\sbox0{\resizebox{\textwidth}{!}{\usebox0}}\fi\fi"
)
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


def _cell(text: str) -> str:
    """An interval stands under its value, or a table of several would be too wide to read."""
    if parts := sheets.value_and_interval(text):
        value, interval = map(escaped, parts)
        return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{value}\\\scriptsize {interval}\end{{tabular}}"
    return escaped(text)


def as_latex(study: Study, report: Report) -> str:
    labelled, lines = model_labelled_note(study, study.counted), [HEADING]
    for sheet in sheets.sheets(report):
        head, *body = (
            " & ".join(map(_cell, row)) + r" \\" for row in (sheet.headings, *sheet.rows)
        )
        subject = sheet.title.split(": ")[-1].capitalize()
        caption = f"{report.title}. {subject}: {sheets.settings_line(report)}."
        caption = " ".join(filter(None, [caption, labelled, *sheets.warnings(report)]))
        alignment = ("l" * sheet.labels).ljust(len(sheet.headings), "r")
        lines += [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{escaped(caption)}}}",
            r"\sbox0{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            SHRINK,
            r"\usebox0",
            r"\end{table*}",
            "",
        ]
    return "\n".join(lines)
