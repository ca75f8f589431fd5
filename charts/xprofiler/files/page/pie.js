// A pie, with each slice's share in the legend.

class PieChart extends Picture {
  // For a session against a baseline: the rows are the same, and the baseline becomes a third column.
  computeDiff(before, now) {
    const both = now.toDataTable();
    const column = both.addColumn("number", "Baseline");
    for (const row of range(both.getNumberOfRows())) both.setValue(row, column, before.getValue(row, 1));
    return both;
  }

  slices(data, options) {
    const rows = range(data.getNumberOfRows());
    const shares = (column) => {
      const values = rows.map((row) => Math.max(data.getValue(row, column), 0));
      const total = sum(values);
      return values.map((value) => value / total || 0);
    };
    const [now, before] = [shares(1), data.cols[2]?.label === "Baseline" ? shares(2) : null];
    const slice = (label, members) => {
      const [share, was] = [now, before].map((list) => list && sum(members.map((row) => list[row])));
      const note = `${(share * 100).toFixed(1)}%${before ? ` (was ${(was * 100).toFixed(1)}%)` : ""}`;
      const value = plain(sum(members.map((row) => data.getValue(row, 1))));
      return { label, share, note, row: members[0], text: `${label}\n${value} (${note})` };
    };
    const isShown = (row) => now[row] >= (options.sliceVisibilityThreshold || 1 / 720);
    const shown = rows.filter(isShown).map((row) => slice(data.getFormattedValue(row, 0), [row]));
    const rest = { ...slice("Other", rows.filter((row) => !isShown(row))), color: "#bbb" };
    return [...shown.map((each, index) => ({ ...each, color: colorOf(options, index) })), ...(rest.share ? [rest] : [])];
  }

  picture(data, options, width, height) {
    const slices = this.slices(data, options);
    if (!slices.length) return null;
    const radius = Math.min(width * 0.4, height - 30) / 2;
    const point = (turn) => `${radius * Math.sin(turn * 2 * Math.PI)} ${-radius * Math.cos(turn * 2 * Math.PI)}`;
    let turned = 0;
    const wedge = (slice) => {
      const [from, half, to] = [turned, turned + slice.share / 2, (turned += slice.share)];
      const arc = `A ${radius} ${radius} 0 0 1`; // in two halves, since one arc cannot be a whole circle
      const d = `M 0 0 L ${point(from)} ${arc} ${point(half)} ${arc} ${point(to)} Z`;
      return svg("path", { class: "mark", d, fill: slice.color, stroke: slices.length > 1 && "#fff", ...this.pointing(() => slice) });
    };
    const side = 2 * radius + 8;
    return [
      options.title && html("strong", {}, options.title),
      svg("svg", { width: side, height, viewBox: `${-side / 2} ${-height / 2} ${side} ${height}` }, slices.map(wedge)),
      legend(slices),
    ];
  }
}
