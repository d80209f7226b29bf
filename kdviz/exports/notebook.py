"""How a study and its findings show themselves in Jupyter."""

from dataclasses import replace

from markupsafe import Markup

from kdviz.exports import markup
from kdviz.exports.photos import photo_table
from kdviz.figures.colours import colours_of
from kdviz.findings.report import Report, study_scope
from kdviz.reports.blocks import Section, Sentence
from kdviz.reports.whole import settings, some_photos, whole_report
from kdviz.reports.wording import settings_line
from kdviz.study.privacy import for_others
from kdviz.study.study import Study

# The last two classes keep MathJax from reading a name with dollar signs as a formula.
CELL = Markup(
    '<style>{}</style><div class="kdviz-blocks tex2jax_ignore mathjax_ignore" '
    'style="max-width: 1080px"><div><b>{}</b>: {}</div>{}</div>'
)


def study_html(study: Study) -> str:
    html, b, scope = markup.Html(colours_of(study.manifest)), study.manifest.b, study.scope()
    said = (for_others(problem, study.folder, study.manifest) for problem in study.problems)
    problems = html.draw([Sentence(text, "warning") for text in said])
    content = problems + photo_table(study, scope, b, some_photos(study, scope))
    return _cell(
        study, str(study_scope(study, scope, b)), content + html.draw(settings(study, scope).blocks)
    )


def findings_html(report: Report) -> str:
    """The report without its charts and photos. Each section is folded away."""
    study = report.evidence.study
    blocks = whole_report(report, report.evidence.likeness)
    folded = [replace(one, folded=True) if isinstance(one, Section) else one for one in blocks]
    return _cell(
        study, settings_line(report), markup.Html(colours_of(study.manifest)).draw(folded, 4)
    )


def _cell(study: Study, words: str, content: Markup) -> str:
    return str(CELL.format(Markup(markup.stylesheet("tables.css")), study.title, words, content))
