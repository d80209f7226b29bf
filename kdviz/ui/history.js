// Streamlit adds an entry to the history for every change of the address, so that one click could
// take several presses of Back. Here a page is one entry, and changes within it replace that entry.
if (!window.openAddress) {
  const push = history.pushState.bind(history);
  history.pushState = (state, title, address) => {
    const samePage = new URL(address, location.href).pathname === location.pathname;
    (samePage ? history.replaceState.bind(history) : push)(state, title, address);
  };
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
