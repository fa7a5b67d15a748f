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
  /** What other keys do with the selected row. Its own links and boxes are then no stops for the Tab key. */
  keys?: Record<string, (row: Row) => void>;
  /** What the cells may have cut short. It shows below the table, for the selected row. */
  detail?: (row: Row) => string;
}

// In pixels, as in the style sheet.
const ROW_HEIGHT = 34;
const ROWS_DRAWN = 40;
const PAGE_ROWS = 12;

function titleIfCut({ currentTarget: cell }: JSX.TargetedMouseEvent<HTMLElement>): void {
  cell.title = cell.scrollWidth > cell.clientWidth ? cell.innerText : "";
}

/** A sortable table that draws only the rows in view, so its length costs nothing. The arrow keys select. */
export function Table<Row>({ label, columns, rows, selected, onSelect, keys, detail }: Props<Row>): JSX.Element {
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
  }, [selected]);

  function step(event: KeyboardEvent): void {
    const act = event.target === frame.current && keys?.[event.key];
    if (act && selected !== undefined) {
      event.preventDefault();
      act(selected);
    }
    const by = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: PAGE_ROWS,
      PageUp: -PAGE_ROWS,
      End: sorted.length,
      Home: -sorted.length,
    }[event.key];
    const next = by && sorted[Math.max(0, Math.min(position + by, sorted.length - 1))];
    if (!next || !onSelect) return;
    event.preventDefault();
    onSelect(next);
    frame.current?.focus();
  }

  function sortBy(index: number): void {
    setOrder({ index, sign: order?.index === index ? -order.sign : columns[index]?.numeric ? -1 : 1 });
    frame.current?.scrollTo({ top: 0 });
  }

  const first = Math.max(0, Math.min(topRow - 10, sorted.length - ROWS_DRAWN));
  const drawn = sorted.slice(first, first + ROWS_DRAWN);
  const gap = (count: number): JSX.Element => <tr aria-hidden style={{ height: count * ROW_HEIGHT }} />;
  return (
    <>
      <div
        class="table"
        role="group"
        aria-label={`${label}, as a table`}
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
                  <td class={numeric ? "numeric" : ""} onMouseEnter={titleIfCut}>
                    {show(row)}
                  </td>
                ))}
              </tr>
            ))}
            {gap(sorted.length - first - drawn.length)}
          </tbody>
        </table>
      </div>
      {detail && position >= 0 && (
        <p class="detail" role="status">
          {detail(selected!)}
        </p>
      )}
    </>
  );
}
