// Streamlit adds an entry to the history for every change of the address, so that one click could
// take several presses of Back. Here a page of a study is one entry, and changes within it replace
// that entry.
if (!window.openAddress) {
  const push = history.pushState.bind(history);
  const studyOf = ({ search }) => new URLSearchParams(search).get("study");
  // Not read from the address when it is needed, since that lacks the study while a page opens.
  let study = studyOf(location);
  addEventListener("popstate", () => (study = studyOf(location)));
  history.pushState = (state, title, address) => {
    const next = new URL(address, location.href);
    if (next.pathname !== location.pathname) return push(state, title, address);
    (studyOf(next) === study ? history.replaceState.bind(history) : push)(state, title, address);
    study = studyOf(next);
  };
  // A server that has restarted knows none of the widgets on screen, and would ignore the next click
  // on one. So the page runs again whenever the connection is back.
  new MutationObserver(([{ target }]) => {
    if (target.dataset.testConnectionState === "CONNECTED") document.querySelector(".st-key-reconnected button")?.click();
  }).observe(document.querySelector(".stApp"), { attributeFilter: ["data-test-connection-state"] });
  // Goes to an address of the app as Forward would, without loading the app again.
  window.openAddress = (address) => {
    push({}, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
    document.querySelector(".stMain")?.scrollTo(0, 0);
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-address]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    window.openAddress(link.getAttribute("href"));
  });
}
