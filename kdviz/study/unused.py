"""Settings of a study of format 1 that have no effect."""

from collections.abc import Iterator

from kdviz.study.manifest import Manifest


def setting_warnings(manifest: Manifest) -> Iterator[str]:
    return manifest.unused()
