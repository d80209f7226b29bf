"""The lesson's first screen, which the server computes once when it starts."""

from kdviz.study.study import Study
from kdviz.ui.learn import scenes
from kdviz.ui.learn.steps import STEPS
from kdviz.ui.selected_photo import StudyPhoto
from kdviz.ui.shell import work


def prepare() -> None:
    """Compute the first screen now, so that a class need not queue behind other visitors' maps."""
    step = STEPS["Noise"]
    assert step.photo
    study = Study(step.study)
    scope = study.scope(0)
    subject = StudyPhoto(study, scope.photos.named[step.photo])
    work.prepare(*scenes.disturbing(scenes.Scene(subject, scope, study.manifest.b)))
