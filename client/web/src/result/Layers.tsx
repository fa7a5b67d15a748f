import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { BlockChartProps } from "../charts/Blocks";
import { BOUNDS } from "../charts/Timeline";
import { numberColumn, Table, type Column } from "../components/Table";
import { operatorOf } from "../figures";
import { bytes, count, percent } from "../format";
import type { Layer } from "../messages";

type LayerRow = Layer & { index: number };

/** A figure that only a layer on the NPU has. */
const npuColumn = (
  title: string,
  value: (row: LayerRow) => number,
  format: (value: number) => string,
): Column<LayerRow> => ({
  ...numberColumn(title, value, format),
  show: (row) => (row.on_npu ? format(value(row)) : "–"),
});

const COLUMNS: Column<LayerRow>[] = [
  { title: "Operator", value: (row) => row.source_operators[0] ?? -1, show: operatorOf },
  { title: "Run as", value: (row) => row.operation + (row.stripes > 1 ? `, ${row.stripes} stripes` : "") },
  { title: "Output", value: (row) => row.output_shape.join("×") },
  npuColumn("Cycles", (row) => row.cycles, count),
  npuColumn("MAC use", (row) => row.mac_utilisation, percent),
  {
    title: "Bound by",
    value: (row) => row.bound,
    show: ({ bound }) => <span class={`key ${BOUNDS[bound]?.[1]}`}>{BOUNDS[bound]?.[0]}</span>,
  },
  numberColumn("SRAM", (row) => row.live_sram_bytes, bytes),
  npuColumn("Weights", (row) => row.weight_bytes, bytes),
  { title: "Name", value: (row) => row.name },
];

export function Layers({ report, selected, onSelect }: BlockChartProps): JSX.Element {
  const rows = useMemo(() => report.layers.map((layer, index) => ({ ...layer, index })), [report]);
  return (
    <Table
      label="Layers"
      columns={COLUMNS}
      rows={rows}
      selected={rows[selected ?? -1]}
      onSelect={(row) => onSelect(row.index)}
      detail={(row) => `${operatorOf(row)}: ${row.name}`}
    />
  );
}
