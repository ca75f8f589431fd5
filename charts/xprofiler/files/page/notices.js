// Sentences above XProf's page. Each is about a session, tool or host, and shows while that does.

const notices = new Map();
const board = html("div", { class: "plain-notices" });

const toolName = (tag) => tag.replace(/@$/, "");

function showNotices() {
  const fits = (about, now) => !about || !now || now.split(",").map(toolName).includes(toolName(about.split(",")[0]));
  const applies = ({ run, tag, host }) => (!run || !shown.run || run === shown.run) && fits(tag, shown.tag) && fits(host, shown.host);
  const texts = new Set([...notices.values()].filter(applies).map(({ text }) => text));
  const close = (text) => {
    for (const [key, notice] of notices) if (notice.text === text) notices.delete(key);
    showNotices();
  };
  const line = (text) => html("p", { role: "alert" }, text, html("button", { "aria-label": "Close", click: () => close(text) }));
  board.replaceChildren(...[...texts].map(line));
  document.body.append(board);
}

// With no text, takes back what was said under that key.
function say(key, text, about = {}) {
  if (text) notices.set(key, { ...about, text });
  else if (!notices.delete(key)) return;
  showNotices();
}
