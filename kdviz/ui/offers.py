"""Which maps a page can offer: those that are stored, or whose checkpoint and photo are here."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from kdviz.errors import some
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.scope import MapSpec
from kdviz.study.study import Study
from kdviz.ui.panel_spec import PanelSpec
from kdviz.ui.selected_photo import Shown
from kdviz.ui.shell import notices


@dataclass
class Offer:
    """The maps of one kind that can be had of the `subject`. With no subject, any photo counts.

    `withheld` collects the words for what was asked about and cannot be had.
    """

    study: Study
    maps: MapSpec
    subject: Shown | None = None
    withheld: list[str] = field(default_factory=list)

    def can_compute(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.is_there and (self.subject is None or self.subject.is_there)

    def has(self, view: PanelSpec) -> bool:
        if self.can_compute(view.checkpoint):
            return True
        if self.subject:
            return self.subject.stored(view) is not None
        return bool(self.study.results.having_maps([view.map_key]))

    def checkpoints(self, network: Network) -> list[Checkpoint]:
        return [c for c in network.series if self._has_at(network, c)]

    def networks(self, among: Iterable[Network], epochs: int = 1) -> dict[str, Network]:
        """The networks with a map at their last measured epoch, or at several measured `epochs`."""

        def is_offered(network: Network) -> bool:
            if not network.spec.layers:
                return True
            if epochs > 1:
                return len({*self.checkpoints(network)} & {*network.measured}) >= epochs
            return self._has_at(network, network.measured[-1])

        every = {network.name: network for network in among}
        offered = {name: network for name, network in every.items() if is_offered(network)}
        if others := [name for name in every if name not in offered]:
            self.withheld.append(some(others, 3))
        return offered

    def tell(self) -> None:
        """Say in a line what is not offered, and why."""
        if self.withheld:
            gone = "checkpoints are" if not self.subject or self.subject.is_there else "photo is"
            notices.aside(
                f"Not offered: {'; '.join(dict.fromkeys(self.withheld))}. Those maps are not "
                f"stored, and the {gone} not here to compute them."
            )

    def _has_at(self, network: Network, checkpoint: Checkpoint) -> bool:
        views = (
            PanelSpec(self.study, network, checkpoint, x, self.maps) for x in network.spec.layers
        )
        return any(map(self.has, views))
