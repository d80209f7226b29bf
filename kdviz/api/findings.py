"""The findings as a dict that shows itself in Jupyter."""

from collections.abc import Callable
from typing import Any

import yaml


class Findings(dict[str, Any]):
    """Copied, pickled or written as YAML, it is the plain dict that programs expect."""

    as_html: Callable[[], str] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _repr_html_(self) -> str | None:
        return self.as_html() if self.as_html else None


yaml.SafeDumper.add_representer(Findings, yaml.SafeDumper.represent_dict)
yaml.Dumper.add_representer(Findings, yaml.Dumper.represent_dict)
