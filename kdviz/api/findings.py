"""The findings as a dict that shows itself in Jupyter."""

from collections.abc import Callable
from typing import Any


class Findings(dict[str, Any]):
    """This is the report as plain values, which Jupyter shows as its cards and tables."""

    as_html: Callable[[], str] | None = None

    def _repr_html_(self) -> str | None:
        return self.as_html() if self.as_html else None
