import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { operatorOf } from "../figures";
import { bytes, count, percent } from "../format";
import type { Report } from "../messages";
import { Blocks, type Block, type BlockChartProps } from "./Blocks";
import { axis } from "./Chart";

/** What bounds a layer: its words, and its colour. */
export const BOUNDS: Record<string, [string, string]> = {
  mac: ["MAC array", "blue"],
  output: ["Output unit", "teal"],
  memory: ["Memory", "amber"],
  weights: ["Weights", "pink"],
  latency: ["Latency", "violet"],
  "": ["CPU", "red"],
};

// Layers fill the band from 1 to 4, and transfers the one below.
const LANE_NAMES: Record<number, string> = { 0.5: "Weights", 2.5: "Layers" };

function blocksOf({ layers, transfers }: Report): Block[] {
  const cascades = new Map<number, number[]>();
  layers.forEach(({ cascade }, index) => {
    if (cascade >= 0) cascades.set(cascade, [...(cascades.get(cascade) ?? []), index]);
  });
  const work = layers.map((layer, index): Block => {
    // The layers of a cascade take turns, so they share the band.
    const group = cascades.get(layer.cascade) ?? [index];
    const high = 4 - (3 * group.indexOf(index)) / group.length;
    const cost = layer.on_npu
      ? `${count(layer.cycles)} cycles, ${percent(layer.mac_utilisation)} MAC use`
      : "On the CPU";
    const tip = [operatorOf(layer), layer.name, cost];
    return { ...layer, low: high - 3 / group.length, high, kind: layer.bound, layer: index, tip };
  });
  const moves = transfers.map((transfer): Block => {
    const tip = [`Weights for ${operatorOf(layers[transfer.layer]!)}`, bytes(transfer.bytes)];
    return { ...transfer, low: 0.15, high: 0.8, kind: "transfer", tip };
  });
  return [...work, ...moves];
}

export function Timeline(props: BlockChartProps): JSX.Element {
  return (
    <Blocks
      {...props}
      label="Layers and weight transfers against time"
      height={190}
      blocks={useMemo(() => blocksOf(props.report), [props.report])}
      kinds={{ ...BOUNDS, transfer: ["Weight transfer", "grey"] }}
      yAxis={() => axis((y) => LANE_NAMES[y] ?? "", { min: 0, max: 4, interval: 0.5, splitLine: { show: false } })}
    />
  );
}
