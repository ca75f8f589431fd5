// What every chart has: a box to draw in, listeners, a selection and a tooltip.

const COLORS = ["#3b6fd4", "#d9482b", "#e69f00", "#2a9147", "#8e44ad", "#1b9db8", "#d6558c", "#7a9a01", "#8c564b", "#5f6b7a"];

const colorOf = (options, index) => {
  const colors = options.colors?.length ? options.colors : COLORS;
  return colors[index % colors.length];
};

const shortened = (text, length) => (text.length > length ? `${text.slice(0, Math.max(length - 1, 1))}…` : text);

function legend(entries) {
  const entry = ({ color, label, note }) =>
    html("li", { title: label }, svg("svg", { width: 10, height: 10 }, svg("rect", { width: 10, height: 10, fill: color })),
      note && html("b", {}, note), html("span", {}, label));
  return html("ul", { class: "plain-legend" }, entries.map(entry));
}

class Chart {
  listeners = [];
  selection = [];

  constructor(box) { this.box = box; }
  tell(event, details) { for (const [name, listener] of [...this.listeners]) if (name === event) listener(details); }
  getSelection() { return this.selection; }
  setSelection(selection) { this.selection = selection ?? []; }

  clearChart() {
    this.data = null;
    this.box.replaceChildren();
  }

  draw(data, options) {
    Object.assign(this, { data, options: options ?? {} });
    this.show();
    this.tell("ready");
  }

  show() { this.box.replaceChildren(this.render(this.data, this.options)); }
}

class Picture extends Chart {
  constructor(box) {
    super(box);
    // XProf draws while a tool is still hidden, when its box has no width.
    new ResizeObserver(() => this.data && this.drawnWidth !== this.width() && requestAnimationFrame(() => this.data && this.show())).observe(box);
  }

  width() { return parseFloat(this.options.width) && !String(this.options.width).endsWith("%") ? parseFloat(this.options.width) : this.box.clientWidth || 400; }

  render(data, options) {
    const width = (this.drawnWidth = this.width());
    this.box.replaceChildren(); // so that the box has the height that XProf gave it, if any
    const height = parseFloat(options.height) || this.box.clientHeight || 200;
    this.tip = html("div", { class: "plain-tip", hidden: true });
    const content = data.getNumberOfRows() ? this.picture(data, options, width, height) : null;
    return html("div", { class: "plain-chart", style: `width: ${width}px; height: ${height}px` },
      content ?? html("p", {}, `${options.title ? `${options.title}: ` : ""}This profile has nothing to draw here.`), this.tip);
  }

  // The listeners of a mark. `find` gives the row, column and text of what is under the pointer.
  pointing(find) {
    const place = (event) => (({ row, column }) => ({ row, column }))(find(event));
    return {
      mouseenter: (event) => this.tell("onmouseover", place(event)),
      mousemove: (event) => {
        this.tip.textContent = find(event).text;
        this.tip.hidden = false;
        this.tip.style.left = `${Math.min(event.clientX + 12, innerWidth - this.tip.offsetWidth - 8)}px`;
        this.tip.style.top = `${Math.min(event.clientY + 12, innerHeight - this.tip.offsetHeight - 8)}px`;
      },
      mouseleave: () => (this.tip.hidden = true),
      click: (event) => {
        this.setSelection([place(event)]);
        this.tell("click", {});
        this.tell("select");
      },
    };
  }
}
