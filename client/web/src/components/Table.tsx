import type { ComponentChildren, JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

export interface Column<Row> {
  title: string;
  /** What it sorts by, and shows unless there is `show`. */
  value: (row: Row) => string | number;
  show?: (row: Row) => ComponentChildren;
  numeric?: boolean;
}

export const numberColumn = <Row,>(
  title: string,
  value: (row: Row) => number,
  format: (value: number) => string,
): Column<Row> => ({ title, value, show: (row) => format(value(row)), numeric: true });

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  selected?: Row;
  onSelect?: (row: Row) => void;
}

// In pixels, as in the style sheet.
const ROW_HEIGHT = 34;
const ROWS_DRAWN = 40;

/** A sortable table that draws only the rows in view, so its length costs nothing. The arrow keys select. */
export function Table<Row>({ label, columns, rows, selected, onSelect }: Props<Row>): JSX.Element {
  const [order, setOrder] = useState<{ index: number; sign: number }>();
  const [topRow, setTopRow] = useState(0);
  const frame = useRef<HTMLDivElement>(null);
  const sorted = useMemo(() => {
    const key = order && columns[order.index]?.value;
    return key ? [...rows].sort((a, b) => order.sign * (Number(key(a) > key(b)) - Number(key(a) < key(b)))) : rows;
  }, [rows, order]);
  const position = selected === undefined ? -1 : sorted.indexOf(selected);

  useEffect(() => {
    const box = frame.current;
    if (!box || position < 0) return;
    const top = position * ROW_HEIGHT;
    box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + 2 * ROW_HEIGHT - box.clientHeight));
  }, [position]);

  function step(event: KeyboardEvent): void {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = by && sorted[position + by];
    if (!next || !onSelect) return;
    event.preventDefault();
    onSelect(next);
  }

  function sortBy(index: number): void {
    setOrder({ index, sign: order?.index === index ? -order.sign : columns[index]?.numeric ? -1 : 1 });
  }

  const first = Math.max(0, Math.min(topRow - 10, sorted.length - ROWS_DRAWN));
  const drawn = sorted.slice(first, first + ROWS_DRAWN);
  const gap = (count: number): JSX.Element => <tr aria-hidden style={{ height: count * ROW_HEIGHT }} />;
  return (
    <div
      class="table"
      ref={frame}
      tabIndex={0}
      onKeyDown={step}
      onScroll={(event) => setTopRow(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
    >
      <table aria-label={label} aria-rowcount={rows.length + 1}>
        <thead>
          <tr>
            {columns.map(({ title, numeric }, index) => (
              <th
                class={numeric ? "numeric" : ""}
                aria-sort={order?.index === index ? (order.sign > 0 ? "ascending" : "descending") : undefined}
              >
                <button type="button" onClick={() => sortBy(index)}>
                  {title}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {gap(first)}
          {drawn.map((row, i) => (
            <tr
              key={first + i}
              aria-rowindex={first + i + 2}
              aria-current={row === selected}
              onClick={() => onSelect?.(row)}
            >
              {columns.map(({ value, show = value, numeric }) => (
                <td class={numeric ? "numeric" : ""}>{show(row)}</td>
              ))}
            </tr>
          ))}
          {gap(sorted.length - first - drawn.length)}
        </tbody>
      </table>
    </div>
  );
}
