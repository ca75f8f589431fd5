// A table that sorts by a click on a heading, and shows a page of rows at a time.

const LONGEST_PAGE = 200; // also where XProf asks for no paging: thousands of rows take seconds to lay out

class Table extends Chart {
  draw(data, options = {}) {
    this.page = 0;
    // With sort: "event", XProf sorts the rows itself and draws again.
    if (options.sort === "event" || options.sortColumn >= 0) {
      this.order = { column: options.sortColumn, ascending: options.sortAscending ?? true };
    } else if (this.order?.label !== data.cols[this.order?.column]?.label) {
      this.order = undefined;
    }
    super.draw(data, options);
  }

  sortBy(column) {
    const ascending = !(this.order?.column === column && this.order.ascending);
    this.order = { column, ascending, label: this.data.cols[column].label };
    this.turnTo(0);
    this.tell("sort", { column, ascending });
    this.box.querySelectorAll("th button")[column]?.focus({ preventScroll: true });
  }

  turnTo(page) {
    this.page = page;
    this.show();
  }

  show() {
    const left = this.box.querySelector(".plain-rows")?.scrollLeft ?? 0;
    super.show();
    this.box.querySelector(".plain-rows").scrollLeft = left;
  }

  render(data, options) {
    const { column: sorted, ascending } = this.order ?? {};
    const count = data.getNumberOfRows();
    const rows = sorted >= 0 && options.sort !== "event" ? data.getSortedRows({ column: sorted, desc: !ascending }) : range(count);
    const size = (options.page !== "disable" && (Number(options.pageSize) || (options.page && 10))) || LONGEST_PAGE;
    const first = this.page * size;
    const columns = range(data.getNumberOfColumns());

    const heading = (column) =>
      html("th", { class: data.getColumnType(column) === "number" && "number", "aria-sort": column === sorted && (ascending ? "ascending" : "descending") },
        html("button", { type: "button", click: () => this.sortBy(column) }, data.getColumnLabel(column)));
    const cell = (row, column) => {
      const text = String(data.getFormattedValue(row, column));
      const kind = data.getColumnType(column) === "number" ? "number" : text.length > 40 && "long";
      return html("td", { class: kind }, html("div", {}, options.allowHtml ? cellContent(text) : text));
    };
    const line = (row, index) =>
      html("tr", {}, options.showRowNumber && html("td", { class: "number" }, first + index + 1), columns.map((column) => cell(row, column)));
    const turner = (label, page) =>
      html("button", { type: "button", disabled: page < 0 || page * size >= count, click: () => this.turnTo(page) }, label);

    return html("div", { class: "plain-table" },
      html("div", { class: "plain-rows" },
        html("table", {},
          html("thead", {}, html("tr", {}, options.showRowNumber && html("th"), columns.map(heading))),
          html("tbody", {}, rows.slice(first, first + size).map(line)))),
      !count && html("p", {}, "This table has no rows."),
      count > size && html("nav", {}, turner("Previous", this.page - 1), turner("Next", this.page + 1),
        `Rows ${plain(first + 1)} to ${plain(Math.min(first + size, count))} of ${plain(count)}`));
  }
}
