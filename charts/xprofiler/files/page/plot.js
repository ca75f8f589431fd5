// Charts with two axes. The first column is the domain, and each further column of numbers is a series.

const LETTER = 6.5; // pixels

function seriesOf(data, options, kind) {
  const all = [];
  for (const column of range(data.getNumberOfColumns() - 1, 1)) {
    const role = data.getColumnRole(column);
    if (role && role !== "data") {
      if (all.length) all.at(-1).roles[role] = column;
    } else if (data.getColumnType(column) === "number") {
      const own = options.series?.[all.length] ?? {};
      all.push({ color: colorOf(options, all.length), ...own, kind: own.type ?? kind, column, label: data.getColumnLabel(column), roles: {} });
    }
  }
  const rows = range(data.getNumberOfRows());
  const isStacked = (series) => options.isStacked && series.kind === kind;
  const totals = rows.map((row) => sum(all.filter(isStacked).map((series) => data.getValue(row, series.column))));
  const tops = rows.map(() => 0);
  const fits = (value, axis) => (axis?.scaleType === "log" ? value > 0 : value !== null && !Number.isNaN(value));
  const isDrawn = (row, { column }) => fits(data.getValue(row, 0) ?? "", options.hAxis) && fits(data.getValue(row, column), options.vAxis);
  for (const series of all) {
    series.points = rows.filter((row) => isDrawn(row, series)).map((row) => {
      const value = data.getValue(row, series.column) * (options.isStacked === "percent" ? 100 / (totals[row] || 1) : 1);
      return isStacked(series) ? { row, low: tops[row], high: (tops[row] += value) } : { row, low: 0, high: value };
    });
  }
  return all;
}

class Plot extends Picture {
  draw(data, options) {
    this.zoom = null;
    super.draw(data, options);
  }

  // Listeners: a drag shows that stretch of the domain, and a right click shows all again.
  zooming(valueAt) {
    let start;
    const zoomTo = (window) => {
      this.zoom = window;
      this.show();
    };
    return {
      mousedown: (event) => (start = event.button ? null : event),
      mouseup: (event) => {
        if (!start || Math.abs(event.clientX - start.clientX) < 5) return;
        const [min, max] = extent([start, event].map(valueAt));
        zoomTo({ min, max });
      },
      contextmenu: (event) => {
        event.preventDefault();
        zoomTo(null);
      },
    };
  }

  // The text for one value, or with no series for a whole row.
  describe(row, series) {
    const { data } = this;
    const chosen = series ? [series] : this.series;
    const own = chosen.map(({ roles }) => data.getValue(row, roles.tooltip)).find(Boolean);
    const lines = chosen.map(({ label, column }) => `${label}: ${data.getFormattedValue(row, column)}`);
    return { row, column: series?.column ?? null, text: own ? tipText(own) : [data.getFormattedValue(row, 0), ...lines].join("\n").trim() };
  }

  picture(data, options, width, height) {
    const kind = this.kind === "area" && data.getNumberOfRows() === 1 ? "bars" : this.kind; // one step has no area
    const isBars = kind === "bars";
    const sideways = options.orientation ? options.orientation === "vertical" : this.sideways;
    const all = (this.series = seriesOf(data, options, kind));
    if (!all.some((series) => series.points.length)) return null;
    const rows = range(data.getNumberOfRows());
    const labels = rows.map((row) => data.getFormattedValue(row, 0));
    const longest = Math.min(extent(labels.map((label) => label.length))[1], 30);

    // XProf lays some charts over each other, so the margins depend on nothing in which those differ.
    const position = options.legend?.position ?? options.legend ?? "right";
    const listed = all.filter((series) => series.visibleInLegend !== false);
    const beside = !["none", "top"].includes(position) && listed.length > 0;
    const room = width - (beside ? Math.min(200, width * 0.3) : 0);
    const [left, right, top, bottom] = options.chartArea?.height === "100%"
      ? [0, room, 0, height]
      : [sideways ? longest * LETTER + 34 : 76, room - (options.vAxes?.[1] ? 60 : 16), 36, height - 44];

    const [domainOptions = {}, valueOptions = {}] = sideways ? [options.vAxis, options.hAxis] : [options.hAxis, options.vAxis];
    const isNumeric = data.getColumnType(0) === "number" && !isBars;
    const keys = isNumeric ? rows.map((row) => data.getValue(row, 0)) : rows;
    const fitting = Math.floor(sideways ? (bottom - top) / 13 : (right - left) / (Math.min(longest, 12) * LETTER + 12));
    const domain = isNumeric ? numberAxis(keys, { ...domainOptions, viewWindow: this.zoom ?? domainOptions.viewWindow }, false) : categoryAxis(labels, fitting);
    const axes = (options.vAxes?.[1] ? [0, 1] : [0]).map((index) => {
      const own = { ...valueOptions, ...options.vAxes?.[index] };
      const points = all.filter((series) => (series.targetAxisIndex ?? 0) === index).flatMap((series) => series.points);
      const window = options.isStacked === "percent" ? { viewWindow: { min: 0, max: 100 } } : {};
      return { ...own, ...numberAxis(points.flatMap(({ low, high }) => [low, high]), { ...own, ...window }) };
    });
    const x = (share) => left + share * (right - left);
    const y = (share) => bottom - share * (bottom - top);
    const place = (along, up) => (sideways ? [x(up), y(1 - along)] : [x(along), y(up)]);

    const marks = (series, index) => {
      const axis = axes[series.targetAxisIndex ?? 0] ?? axes[0];
      const at = ({ row }, value, shift = 0) => place(domain.at(keys[row]) + shift, axis.at(value));
      const pointing = ({ row }) => ({ class: "mark", ...this.pointing(() => this.describe(row, series)) });
      if (isBars) {
        const band = (parseFloat(options.bar?.groupWidth) || 70) / 100 / rows.length;
        const size = options.isStacked ? band : band / all.length;
        const from = (options.isStacked ? 0 : index * size) - band / 2;
        return series.points.map((point) => {
          const corners = [[point.low, from], [point.high, from], [point.high, from + size], [point.low, from + size]];
          const note = data.getValue(point.row, series.roles.annotation);
          const [endX, endY] = at(point, point.high, from + size / 2);
          return [
            svg("polygon", { points: corners.map((corner) => at(point, ...corner)).join(" "), fill: series.color, ...pointing(point) }),
            note && svg("text", sideways ? { x: Math.min(endX + 4, right - note.length * LETTER), y: endY + 4 }
              : { x: endX, y: Math.max(endY - 4, top + 10), "text-anchor": "middle" }, note),
          ];
        });
      }
      const line = series.points.map((point) => at(point, point.high));
      const isScatter = series.kind === "scatter";
      const thickness = series.lineWidth ?? options.lineWidth ?? (isScatter ? 0 : 1.5);
      const hasDots = isScatter ? series.pointsVisible !== false : line.length === 1;
      return [
        series.kind === "area" && svg("polygon", {
          class: "mark", fill: series.color, "fill-opacity": options.areaOpacity ?? 0.4,
          points: [...line, ...series.points.map((point) => at(point, point.low)).reverse()].join(" "),
        }),
        // The edge of an empty layer would hide that of the layer below it.
        thickness > 0 && (series.kind !== "area" || series.points.some(({ low, high }) => low !== high)) && svg("polyline", {
          class: "mark", points: line.join(" "), fill: "none", stroke: series.color, "stroke-width": thickness,
          "stroke-dasharray": series.lineDashStyle?.join(" "),
        }),
        hasDots && series.points.map((point, nth) =>
          svg("circle", { cx: line[nth][0], cy: line[nth][1], r: Math.min((series.pointSize ?? 4) / 2 + 1.5, 7), fill: series.color, ...pointing(point) })),
      ];
    };

    const shareAt = (event) => (event.clientX - this.box.querySelector("svg").getBoundingClientRect().left - left) / (right - left);
    const zooming = options.explorer && isNumeric && this.zooming((event) => domain.valueAt(shareAt(event)));
    const nearestRow = (event) => {
      const share = shareAt(event);
      const distance = (row) => Math.abs(domain.at(keys[row]) - share);
      return this.describe(rows.reduce((best, row) => (distance(row) < distance(best) ? row : best)));
    };

    const text = (atX, atY, anchor, label, more) => label && svg("text", { x: atX, y: atY, "text-anchor": anchor, ...more }, label);
    const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, stroke: "#ddd" });
    const upright = (atX, title) => text(-(top + bottom) / 2, atX, "middle", title, { transform: "rotate(-90)" });
    const across = { ...domainOptions, ...domain };
    const [below, aside] = sideways ? [axes[0], across] : [across, axes[0]];
    const ticksOf = (axis) => (axis && axis.textPosition !== "none" && left ? axis.ticks : []);
    const letters = Math.floor((right - left) / Math.max(below.ticks.length, 1) / LETTER);
    const frame = { x: left, y: top, width: Math.max(right - left, 1), height: Math.max(bottom - top, 1) };
    return [
      options.title && html("strong", {}, options.title),
      svg("svg", { width: room, height },
        ticksOf(below).map(([share, label]) => [
          (sideways || isNumeric) && rule(x(share), top, x(share), bottom), text(x(share), bottom + 16, "middle", shortened(label, letters))]),
        ticksOf(aside).map(([share, label]) => sideways
          ? text(left - 6, y(1 - share) + 4, "end", shortened(label, longest))
          : [rule(left, y(share), right, y(share)), text(left - 6, y(share) + 4, "end", label)]),
        ticksOf(axes[1]).map(([share, label]) => text(right + 6, y(share) + 4, "start", label)),
        text((left + right) / 2, height - 8, "middle", below.title), upright(12, aside.title), upright(room - 6, axes[1]?.title),
        // An inner <svg> cuts off what lies outside the axes.
        svg("svg", { ...frame, viewBox: Object.values(frame).join(" ") }, all.map(marks),
          ["area", "line"].includes(kind) && svg("rect", { ...frame, fill: "transparent", ...this.pointing(nearestRow), ...zooming }))),
      position !== "none" && fill(legend(listed), { "data-position": position }, []),
    ];
  }
}

class AreaChart extends Plot { kind = "area"; }
class LineChart extends Plot { kind = "line"; }
class ScatterChart extends Plot { kind = "scatter"; }
class ColumnChart extends Plot { kind = "bars"; }
class BarChart extends ColumnChart { sideways = true; }
