// The tables of data that XProf hands to charts: DataTable, DataView, grouping and formats.

const range = (count, first = 0) => Array.from({ length: count }, (_, index) => first + index);

const toCell = (given) => (given !== null && typeof given === "object" ? { ...given } : { v: given ?? null });

// Nothing sorts before everything.
const compare = (a, b) => (a === b ? 0 : a === null ? -1 : b === null ? 1 : a < b ? -1 : a > b ? 1 : 0);

const LARGE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });
const SMALL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

const plain = (value) =>
  typeof value === "number" ? (Math.abs(value) < 1 ? SMALL : LARGE).format(value) : String(value ?? "");

// All that can be read, given `cols`, `cell(row, column)` and `getNumberOfRows()`.
class Readable {
  getNumberOfColumns() { return this.cols.length; }
  getColumnId(column) { return this.cols[column].id ?? ""; }
  getColumnLabel(column) { return this.cols[column].label ?? ""; }
  getColumnType(column) { return this.cols[column].type; }
  getColumnRole(column) { return this.cols[column].role ?? this.cols[column].p?.role ?? ""; }
  getTableProperty(name) { return this.p?.[name] ?? null; }
  getTableProperties() { return this.p ?? null; }
  getValue(row, column) { return this.cell(row, column)?.v ?? null; }
  getFormattedValue(row, column) { return this.cell(row, column)?.f ?? plain(this.getValue(row, column)); }
  getProperty(row, column, name) { return this.cell(row, column)?.p?.[name] ?? null; }

  getColumnIndex(name) {
    if (typeof name === "number") return name in this.cols ? name : -1;
    const byId = this.cols.findIndex((column) => column.id === name);
    return byId >= 0 ? byId : this.cols.findIndex((column) => column.label === name);
  }

  getDistinctValues(column) {
    return [...new Set(range(this.getNumberOfRows()).map((row) => this.getValue(row, column)))].sort(compare);
  }

  getFilteredRows(filters) {
    const passes = (row, filter) => {
      const column = this.getColumnIndex(filter.column);
      const value = this.getValue(row, column);
      if (filter.value !== undefined) return value === filter.value;
      if (filter.minValue != null && compare(value, filter.minValue) < 0) return false;
      if (filter.maxValue != null && compare(value, filter.maxValue) > 0) return false;
      return !filter.test || filter.test(value, row, column, this);
    };
    return range(this.getNumberOfRows()).filter((row) => filters.every((filter) => passes(row, filter)));
  }

  getSortedRows(by) {
    const keys = [by].flat().map((key) => (typeof key === "object" ? key : { column: key }));
    const order = (a, b, { column, desc }) => compare(this.getValue(a, column), this.getValue(b, column)) * (desc ? -1 : 1);
    return range(this.getNumberOfRows()).sort((a, b) => keys.reduce((found, key) => found || order(a, b, key), 0));
  }

  literal() {
    const rows = range(this.getNumberOfRows()).map((row) => ({ c: this.cols.map((_, column) => this.cell(row, column)) }));
    return { cols: this.cols, rows, p: this.p };
  }

  toDataTable() { return new DataTable(this.literal()); }
  toJSON() { return JSON.stringify(this.literal()); }
}

class DataTable extends Readable {
  constructor(given) {
    super();
    const { cols, rows, p } = (typeof given === "string" ? JSON.parse(given) : given) ?? {};
    this.cols = (cols ?? []).map((column) => ({ ...column }));
    this.rows = [];
    this.p = p;
    this.addRows((rows ?? []).map((row) => row.c));
  }

  cell(row, column) { return this.rows[row]?.[column]; }
  getNumberOfRows() { return this.rows.length; }
  clone() { return this.toDataTable(); }
  sort(by) { this.rows = this.getSortedRows(by).map((row) => this.rows[row]); }

  addRow(cells) { return this.rows.push(this.cols.map((_, column) => toCell(cells?.[column]))) - 1; }
  addRows(rows) { for (const cells of typeof rows === "number" ? Array(rows) : rows) this.addRow(cells); }
  removeRow(row) { this.removeRows(row, 1); }
  removeRows(row, count) { this.rows.splice(row, count); }

  addColumn(...description) {
    this.insertColumn(this.cols.length, ...description);
    return this.cols.length - 1;
  }

  insertColumn(column, type, label, id) {
    this.cols.splice(column, 0, typeof type === "object" ? { ...type } : { type, label, id });
    for (const cells of this.rows) cells.splice(column, 0, { v: null });
  }

  removeColumn(column) { for (const cells of [this.cols, ...this.rows]) cells.splice(column, 1); }
  setColumnLabel(column, label) { this.cols[column].label = label; }

  setCell(row, column, v, f, p) { this.rows[row][column] = { v, f, p: p ?? this.cell(row, column)?.p }; }
  setValue(row, column, value) { this.setCell(row, column, value); }
  setFormattedValue(row, column, text) { this.cell(row, column).f = text; }

  setProperty(row, column, name, value) {
    const cell = this.cell(row, column);
    if (cell) cell.p = { ...cell.p, [name]: value };
  }
}

class DataView extends Readable {
  constructor(source) {
    super();
    this.source = source;
    this.p = source.p;
    this.setColumns(range(source.getNumberOfColumns()));
  }

  // A column is an index, an id, or a description with `sourceColumn` or `calc`.
  setColumns(columns) {
    this.given = columns;
    this.cols = columns.map((given) => {
      const { sourceColumn, calc, properties, ...own } = typeof given === "object" ? given : { sourceColumn: given };
      const from = this.source.getColumnIndex(sourceColumn ?? -1);
      return { ...(calc ? { p: properties } : this.source.cols[from]), ...own, from, calc, bare: typeof given === "object" };
    });
  }

  cell(viewRow, column) {
    const row = this.getTableRowIndex(viewRow);
    const { from, calc, bare } = this.cols[column] ?? {};
    if (calc === "stringify") return { v: this.source.getFormattedValue(row, from) };
    if (calc) return toCell(calc(this.source, row));
    return bare ? { v: this.source.getValue(row, from) } : this.source.cell(row, from);
  }

  hideColumns(hidden) { this.setColumns(this.given.filter((column) => !hidden.includes(column))); }
  getViewColumns() { return [...this.given]; }
  getTableColumnIndex(column) { return this.cols[column].from; }
  setRows(first, last) { this.shown = Array.isArray(first) ? first : range(last - first + 1, first); }
  getTableRowIndex(row) { return this.shown ? this.shown[row] : row; }
  getNumberOfRows() { return this.shown?.length ?? this.source.getNumberOfRows(); }
}

function arrayToDataTable([head, ...rows]) {
  const typeOf = (column) => typeof (rows.map((cells) => toCell(cells[column]).v).find((v) => v !== null) ?? 0);
  const cols = head.map((label, column) => ({ type: typeOf(column), ...(typeof label === "object" ? label : { label }) }));
  return new DataTable({ cols, rows: rows.map((c) => ({ c })) });
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

function group(source, keys, totals = []) {
  const groups = new Map();
  for (const row of source.getSortedRows(keys)) {
    const name = JSON.stringify(keys.map((key) => source.getValue(row, key)));
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(row);
  }
  const describe = ({ column, type, label }) => ({ type, label: label ?? source.getColumnLabel(column) });
  const table = new DataTable({ cols: [...keys.map((key) => source.cols[key]), ...totals.map(describe)] });
  for (const rows of groups.values()) {
    const total = ({ column, aggregation }) => aggregation(rows.map((row) => source.getValue(row, column)));
    table.addRow([...keys.map((key) => source.getValue(rows[0], key)), ...totals.map(total)]);
  }
  return table;
}

class NumberFormat {
  // Of a pattern such as "##.#%", it reads the decimals and the suffix. A % that is not in quotes multiplies by 100.
  constructor({ pattern, fractionDigits = 2, prefix = "", suffix = "" } = {}) {
    const [, decimals = "", unit = ""] = /[#0,]+(?:\.([#0]*))?(.*)/.exec(pattern ?? "") ?? [];
    const digits = new Intl.NumberFormat("en-US", {
      minimumFractionDigits: pattern ? decimals.replaceAll("#", "").length : fractionDigits,
      maximumFractionDigits: pattern ? decimals.length : fractionDigits,
    });
    this.formatValue = (value) => prefix + digits.format(unit === "%" ? value * 100 : value) + unit.replaceAll("'", "") + suffix;
  }

  format(table, column) {
    for (const row of range(table.getNumberOfRows())) {
      const value = table.getValue(row, column);
      if (typeof value === "number") table.setFormattedValue(row, column, this.formatValue(value));
    }
  }
}

class PatternFormat {
  constructor(pattern) { this.pattern = pattern; }

  format(table, columns, target = columns[0]) {
    for (const row of range(table.getNumberOfRows())) {
      const text = this.pattern.replace(/\{(\d+)\}/g, (_, index) => table.getFormattedValue(row, columns[index]));
      table.setFormattedValue(row, target, text);
    }
  }
}
