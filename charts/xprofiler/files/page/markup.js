// XProf wraps a profile's text in HTML, mostly without escaping it. So nothing is parsed as HTML: the few wrappers
// that XProf makes are known by their shape, and all else, such as the brackets of `gemm<float>`, stays text.

const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'" };
const unescaped = (text) => text.replace(/&(amp|lt|gt|quot|#39);/g, (entity) => ENTITIES[entity]);

function cellContent(text) {
  let found;
  if ((found = /^<a href="([^"]*)" target="_blank">(.*)<\/a>$/s.exec(text))) {
    const href = unescaped(found[1]);
    return html("a", { href: href.startsWith(`${origin}/`) && href, target: "_blank" }, unescaped(found[2]));
  }
  if ((found = /^<div( class='source-info-cell')? title=(["'])(.*?)\2>(.*)<\/div>$/s.exec(text))) {
    return html("div", { class: found[1] && "source-info-cell", title: unescaped(found[3]) }, unescaped(found[4]));
  }
  if ((found = /^(.*)<font color="(grey|green|red|black)">(.*)<\/font>$/s.exec(text))) {
    return [found[1], " ", html("span", { style: `color: ${found[2]}` }, found[3])];
  }
  return text;
}

const tipText = (text) =>
  unescaped(text.replace(/<br\/?>|<\/(div|tr|p)>/g, "\n").replace(/<\/?(div|b|span|p|table|tr|td)( [^<>]*)?>/g, "")).trim();
