// Keep TensorBoard's address true to what XProf's frame shows, with one step of history for each step of the user's.

function placeIn(search) {
  const query = new URLSearchParams(search);
  const tag = query.get("tool") ?? query.get("tag") ?? "";
  return { run: query.get("run") ?? "", tag, host: query.get("hosts") || query.get("host") || "" };
}

const asked = placeIn(parent.location.search);
let shown = asked;

function keepAddress(onMove) {
  const isShown = (place) => Object.keys(place).every((name) => place[name] === shown[name]);
  const own = parent.History.prototype;
  let hasMoved = false; // XProf's first moves only complete the address that was opened

  for (const event of ["pointerdown", "keydown"]) addEventListener(event, () => (hasMoved = true), true);
  for (const method of ["pushState", "replaceState"]) {
    parent.history[method] = (state, title, given) => {
      const url = new URL(given ?? "", parent.location);
      // TensorBoard's own calls have a hash, or none to lose.
      if (url.hash && url.hash !== "#profile") return own[method].call(parent.history, state, title, given);
      url.hash = parent.location.hash || "#profile";
      url.searchParams.delete("firstLoad");
      const place = placeIn(url.search);
      const isStep = String(given).includes("#") ? method === "pushState" : hasMoved && !isShown(place);
      own[isStep ? "pushState" : "replaceState"].call(parent.history, state, title, url);
      shown = place;
      onMove(isStep);
    };
  }
  // The frame's own steps would each take another press of Back.
  history.pushState = history.replaceState;

  // XProf reads the address only when it starts.
  const restart = () => isShown(placeIn(parent.location.search)) || location.replace(new URL("index.html", document.baseURI));
  parent.addEventListener("popstate", restart);
  addEventListener("pagehide", () => {
    parent.removeEventListener("popstate", restart);
    delete parent.history.pushState;
    delete parent.history.replaceState;
  });
}
