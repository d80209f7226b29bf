"""Settings of a study that have no effect, or not the one that they seem to have."""

from collections.abc import Iterator

from kdviz.entropy.result import Request, unused_settings
from kdviz.study.manifest import Manifest


def setting_warnings(manifest: Manifest) -> Iterator[str]:
    for name, spec in manifest.networks.items():
        without = {
            "part": not spec.checkpoints and "it has no checkpoints",
            "added": not spec.checkpoints and "it has no checkpoints",
            "epochs": not spec.checkpoints
            and not spec.model.startswith("hf:")
            and "it has no checkpoints",
            "teacher": spec.role not in ("student", "baseline") and "it is no student",
            **dict.fromkeys(
                ("baseline", "distilled_layer", "teacher_layers", "baseline_layers"),
                spec.role != "student" and "it is no student",
            ),
        }
        for key, reason in without.items():
            if reason and getattr(spec, key):
                yield f"networks.{name}.{key} has no effect, because {reason}."
        if spec.channels != "RGB" and len(spec.mean) == 1:
            yield f"networks.{name}.channels has no effect, because its input is grey."
        if spec.normalisation != (spec.mean, spec.std):
            yield (
                f"The mean and std of {name} are for pixels from 0 to 255, so they are divided "
                "by 255."
            )
        for text in unused_settings(Request(manifest.method, entropy_weight=spec.entropy_weight)):
            yield f"{name}: {text}"
