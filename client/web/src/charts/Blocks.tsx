import type { CustomSeriesRenderItem } from "echarts";
import type { JSX } from "preact";
import { seconds } from "../format";
import type { Report } from "../messages";
import { axis, Chart, colour } from "./Chart";

/** A rectangle against time. */
export interface Block {
  start_cycle: number;
  end_cycle: number;
  low: number;
  high: number;
  kind: string;
  layer: number;
  tip: string[];
}

export interface BlockChartProps {
  report: Report;
  selected?: number;
  onSelect: (layer: number) => void;
}

interface Props extends BlockChartProps {
  label: string;
  height: number;
  blocks: Block[];
  /** For each kind of block, its words in the legend and the name of its colour. */
  kinds: Record<string, [string, string]>;
  yAxis: () => object;
  marks?: () => object[];
}

/** Blocks over the time of one inference, with the selected layer's span shaded. */
export function Blocks({ report, selected, onSelect, label, height, blocks, kinds, yAxis, marks }: Props): JSX.Element {
  const time = (cycle: number): number => cycle / report.target!.core_clock_hz;
  const layer = report.layers[selected ?? -1];

  function draw(): Record<string, unknown> {
    const fills = Object.fromEntries(Object.entries(kinds).map(([kind, [, name]]) => [kind, colour(name)]));
    const [ink, gap] = [colour("text"), colour("card")];
    const renderItem: CustomSeriesRenderItem = ({ dataIndex }, api) => {
      const block = blocks[dataIndex]!;
      const [x = 0, y = 0] = api.coord([time(block.start_cycle), block.high]);
      const [right = 0, bottom = 0] = api.coord([time(block.end_cycle), block.low]);
      const shape = { x, y, width: Math.max(right - x, 1.5), height: Math.max(bottom - y, 1.5) };
      const chosen = block.layer === selected;
      const lineWidth = chosen ? 1.5 : Math.min(shape.width, shape.height) > 3 ? 0.75 : 0;
      return {
        type: "rect",
        shape,
        z2: Number(chosen),
        style: { fill: fills[block.kind], stroke: chosen ? ink : gap, lineWidth },
      };
    };
    return {
      xAxis: axis(seconds, { min: 0, max: time(report.cycles), splitLine: { show: false } }),
      yAxis: yAxis(),
      dataZoom: { type: "inside", filterMode: "none", zoomOnMouseWheel: "ctrl", preventDefaultMouseMove: false },
      series: {
        type: "custom",
        clip: true,
        progressive: 0,
        renderItem,
        encode: { x: [0, 1], y: [2, 3] },
        data: blocks.map((block) => [time(block.start_cycle), time(block.end_cycle), block.low, block.high]),
        markArea: {
          silent: true,
          itemStyle: { color: colour("accent"), opacity: 0.12 },
          data: layer ? [[{ xAxis: time(layer.start_cycle) }, { xAxis: time(layer.end_cycle) }]] : [],
        },
        markLine: { silent: true, symbol: "none", precision: -1, lineStyle: { color: ink }, data: marks?.() ?? [] },
      },
    };
  }

  const present = new Set(blocks.map((block) => block.kind));
  return (
    <>
      <Chart
        label={label}
        height={height}
        draw={draw}
        describe={(item) => blocks[item]?.tip ?? []}
        onPick={(item) => onSelect(blocks[item]!.layer)}
      />
      <ul class="legend">
        {Object.entries(kinds).map(
          ([kind, [words, name]]) => present.has(kind) && <li class={`key ${name}`}>{words}</li>,
        )}
      </ul>
    </>
  );
}
