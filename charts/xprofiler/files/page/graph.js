// In Graph Viewer's frame: draw with the image's libraries, or else Google's copies, or else say what is missing.

const LIBRARIES = new URL("../graph_libraries/", location);
const TIMEOUT_MS = 3000;
const MISSING =
  "XProf draws graphs with two libraries, Graphviz and svg-pan-zoom. This viewer's image lacks them, and this browser " +
  "cannot get them from www.gstatic.com. Set the chart's value `image` to one that is built from images/viewer.";

async function fromTheImage() {
  if (!(await loaded("script", { src: `${LIBRARIES}svg-pan-zoom.js` }))) return null;
  return (await import(`${LIBRARIES}graphviz.js`)).Graphviz.load();
}

// hooks/viewer/xprof/frontend.py has turned the page's own `src` into `data-src`.
async function fromGoogle() {
  const sayMissing = () => document.getElementById("graph-container").replaceChildren(html("p", { role: "alert" }, MISSING));
  const timer = setTimeout(sayMissing, TIMEOUT_MS);
  const load = ({ dataset, integrity, crossOrigin }) => loaded("script", { src: dataset.src, integrity, crossorigin: crossOrigin });
  const outcomes = await Promise.all([...document.querySelectorAll("script[data-src]")].map(load));
  clearTimeout(timer);
  if (outcomes.every(Boolean)) return window["@hpcc-js/wasm"].graphviz;
  sayMissing();
  throw new Error(MISSING);
}

window["@hpcc-js/wasm"] = {
  graphviz: { layout: async (...request) => ((await fromTheImage()) ?? (await fromGoogle())).layout(...request) },
};
