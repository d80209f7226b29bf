"""Gallery: what does each network keep of each photo, and where do they differ most?"""

import streamlit as st

from kdviz.concepts import count_concepts
from kdviz.entropy.result import grain_words
from kdviz.errors import plural
from kdviz.exports import markup
from kdviz.findings.gallery import read_gallery
from kdviz.findings.likeness import read_likeness
from kdviz.reports.wording import kind_of_maps
from kdviz.ui import address, gallery
from kdviz.ui.offers import Offer
from kdviz.ui.shell import notices, session, status
from kdviz.ui.widgets import choose_layer, choose_seed

study = session.study()
scope = session.scope(study)
with st.container(horizontal=True, vertical_alignment="center"):
    notices.heading(markup.gallery_heading(scope), "")
    session.choose_planted(study)
lead = st.empty()
if key := markup.colour_key(scope):
    st.html(key)
for problem in study.problems:
    notices.problem(problem)
for problem in study.without_maps:
    notices.aside(problem.sentence)
if not (study.mapped and scope.photos):
    notices.note("The gallery needs a network with maps, and photos. Add them on the Study page.")
    address.end_page()

with st.sidebar:
    session.tell_photos(scope.photos)
    offered = (offer := Offer(study, scope.maps)).networks(study.networks.values())
    usual = choose_seed(study, offered) or list(study.networks)
    layer = choose_layer(study, list(study.networks), "gallery.layer")
    photos = session.cached(
        study,
        scope,
        "gallery",
        layer,
        lambda: read_gallery(study, scope.maps, layer, scope.photos.shown),
    )
    likeness = session.cached(study, scope, "likeness", None, lambda: read_likeness(study, scope))
    counted = count_concepts(photos.entropy, photos.foreground, session.threshold(study))
    chosen = gallery.choose(photos, counted, usual, likeness)
    offer.tell()

with lead:
    notices.lead(markup.gallery_lead(study, bool(photos.foreground.any())))
if unmeasured := photos.unmeasured(chosen.columns):
    kind = grain_words(scope.maps.grain)
    notices.note(f"{plural(unmeasured, f'map {kind} is', f'maps {kind} are')} not measured yet.")
    status.offer_measuring(study, scope)
if chosen.order:
    notices.aside(chosen.order)
if len(chosen.rows):
    gallery.show_page(study, photos, counted, chosen)
else:
    notices.note("No photo is left. Widen the filters in the sidebar.")
st.caption(
    "**on** and **off** count the concepts on the object (N_fg) and off it (N_bg). Every map has "
    "the same mean, so they show where a network keeps information, not how much. ✓ and ✗ mark "
    "its prediction. A photo's credit shows on hover."
)
notices.aside(kind_of_maps(scope.maps.grain))
