"""The HTML report: one file with its figures, tables and settings, which needs no network."""

from markupsafe import Markup

from kdviz.exports import markup
from kdviz.exports.photos import photo_table
from kdviz.figures.colours import colours_of
from kdviz.figures.components import WEB
from kdviz.findings.likeness import read_likeness
from kdviz.findings.report import Report
from kdviz.reports.blocks import Figure, Photos
from kdviz.reports.whole import settings, whole_report
from kdviz.reports.wording import settings_line


class _ReportHtml(markup.Html):
    def __init__(self, report: Report) -> None:
        super().__init__(colours_of(report.evidence.study.manifest), with_pictures=True)
        self.report, self.has_charts = report, False

    def chart(self, figure: Figure) -> Markup:
        self.has_charts = True
        drawn = figure.draw().update_layout(template="plotly_white")
        config = {"displayModeBar": False}
        return Markup(drawn.to_html(full_html=False, include_plotlyjs=False, config=config))

    def photos(self, photos: Photos) -> Markup:
        return photo_table(
            self.report.evidence.study, self.report.evidence.scope, self.report.b, photos
        )


def as_html(report: Report) -> str:
    from plotly.offline import get_plotlyjs  # slow to import, and only this format needs it

    study, html = report.evidence.study, _ReportHtml(report)
    blocks = whole_report(report, read_likeness(study, report.evidence.scope, every_epoch=True))
    content = html.draw([*blocks, settings(study, report.evidence.scope)])
    return markup.TEMPLATES.get_template("report.html").render(
        title=study.title,
        settings=settings_line(report),
        content=content,
        styles=markup.stylesheet("tables.css") + markup.stylesheet("report.css"),
        plotly=get_plotlyjs() if html.has_charts else None,  # which takes 5 MB
        swipe=(WEB / "swipe.js").read_text("utf-8"),
    )
