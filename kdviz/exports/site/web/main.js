// Draws the page that the address names.
const PAGES = { gallery: galleryPage, compare: comparePage, parts: partsPage, training: trainingPage, findings: findingsPage, diagnosis: diagnosisPage, likeness: likenessPage };
const [nav, form, heading] = ["nav", "form", "h1"].map((tag) => document.querySelector(tag));
const titleOf = (page) => page[0].toUpperCase() + page.slice(1);
const studyTitle = document.title;

// Draws all but the form. An invalid value is reported after a navigation, and otherwise dropped.
function drawContent(navigated = false) {
  fields = [];
  address.during(() => {
    if (!Object.hasOwn(PAGES, address.page)) {
      if (address.page) address.unknown.push(`This file has no page “${address.page}”.`);
      address.page = "gallery";
    }
    const [title, question, ...content] = PAGES[address.page](chooseVariant());
    [heading.textContent, heading.nextSibling.textContent] = [title, question];
    document.querySelectorAll(".js-plotly-plot").forEach((chart) => window.Plotly.purge(chart));
    document.getElementById("content").replaceChildren(...content.filter(Boolean));
  });
  const problems = [...(navigated ? address.unknown : []), ...study.problems];
  document.getElementById("notices").replaceChildren(...problems.map((words) => el("p", { class: "kdviz-warning", role: "alert" }, words)));
}

function writeAddress() {
  address.write();
  for (const link of nav.children) {
    link.href = address.link(link.dataset.page);
    link.setAttribute("aria-current", link.dataset.page === address.page && "page");
  }
}

// The control that had the keyboard's focus keeps it.
function redraw(navigated = false) {
  const focused = document.activeElement?.id;
  drawContent(navigated);
  form.replaceChildren(...fields);
  writeAddress();
  document.title = `${titleOf(address.page)} · ${studyTitle}`;
  if (focused) document.getElementById(focused)?.focus();
}

function navigate() {
  address.take();
  redraw(true);
}

window.openAddress = (link) => (location.hash = link);
loadStudy().then(
  () => {
    if (!study.variants[0].partsPage) delete PAGES.parts;
    nav.append(...Object.keys(PAGES).map((page) => el("a", { "data-page": page }, titleOf(page))));
    navigate();
    addEventListener("hashchange", () => {
      navigate();
      heading.focus({ preventScroll: true });
      scrollTo(0, 0);
    });
    matchMedia("(prefers-color-scheme: dark)").onchange = () => redraw();
  },
  (error) => (heading.textContent = `This file is damaged, or this browser is too old for it: ${error.message}`),
);
