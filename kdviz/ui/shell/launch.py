"""What the command line tells the app. Nothing in the browser can change it."""

import json
import os
from dataclasses import asdict, dataclass, field
from typing import Self

VARIABLE = "KDVIZ_LAUNCH"


@dataclass(frozen=True)
class Launch:
    """The study to open first, the device, and the factories that may run, by absolute path.

    A `token` shares the app: whoever has it is a visitor, who can look and change nothing.
    """

    study: str | None = None
    device: str | None = None
    factories: list[str] = field(default_factory=list)
    token: str | None = None

    @property
    def share(self) -> bool:
        return bool(self.token)

    def export(self) -> None:
        os.environ[VARIABLE] = json.dumps(asdict(self))

    @classmethod
    def current(cls) -> Self:
        return cls(**json.loads(os.environ.get(VARIABLE, "{}")))
