import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { bytes } from "../format";
import { Blocks, type Block, type BlockChartProps } from "./Blocks";
import { axis, byteTicks, colour } from "./Chart";

const PURPOSES: Record<string, [string, string]> = {
  input: ["Input", "teal"],
  output: ["Output", "violet"],
  "feature map": ["Feature map", "blue"],
  "rolling buffer": ["Rolling buffer", "amber"],
  weights: ["Weights", "pink"],
  variable: ["Variable", "grey"],
};

/** The buffers of the SRAM, or of the DRAM. */
export function MemoryMap({ inSram, ...props }: BlockChartProps & { inSram: boolean }): JSX.Element {
  const { report } = props;
  const blocks = useMemo(
    () =>
      report.buffers
        .filter((buffer) => buffer.in_sram === inSram)
        .map((buffer): Block => {
          const { offset, size_bytes, purpose, name } = buffer;
          const tip = [`${bytes(size_bytes)} at 0x${offset.toString(16)}`, name, purpose];
          return { ...buffer, low: offset, high: offset + size_bytes, kind: purpose, layer: buffer.first_layer, tip };
        }),
    [report, inSram],
  );
  const peak = inSram ? report.sram_bytes : report.arena_bytes;

  function marks(): object[] {
    const label = { color: colour("text"), position: "insideEndTop", formatter: `Peak ${bytes(peak)}` };
    const busiest = report.layers.reduce((a, b) => (b.live_sram_bytes > a.live_sram_bytes ? b : a));
    const when = (busiest.start_cycle + busiest.end_cycle) / 2 / report.target!.core_clock_hz;
    return [{ yAxis: peak, label }, ...(inSram ? [{ xAxis: when, label: { show: false } }] : [])];
  }

  return (
    <Blocks
      {...props}
      label="Address against time"
      height={280}
      blocks={blocks}
      kinds={PURPOSES}
      yAxis={() => axis((y) => (y < peak ? bytes(y) : ""), { min: 0, max: peak, ...byteTicks(peak) })}
      marks={marks}
    />
  );
}
