import type { JSX } from "preact";
import { bytes, seconds } from "../format";
import type { Report } from "../messages";
import { axis, byteTicks, Chart, colour } from "./Chart";

/** Latency against SRAM, with this build marked. */
export function Front({ report, onBudget }: { report: Report; onBudget?: (budget: number) => void }): JSX.Element {
  const points = report.front.map(
    ({ sram_bytes, cycles }) => [sram_bytes, cycles / report.target!.core_clock_hz] as const,
  );
  const words = points.map(([sram, latency]) => `${seconds(latency)} in ${bytes(sram)}`);
  const draw = (): Record<string, unknown> => ({
    xAxis: axis(bytes, { min: 0, ...byteTicks(Math.max(report.sram_bytes, ...points.map(([sram]) => sram))) }),
    yAxis: axis(seconds, { scale: true }),
    series: [
      { type: "line", step: "end", data: points, symbol: "circle", symbolSize: 10, color: colour("accent") },
      {
        type: "scatter",
        silent: true,
        data: [[report.sram_bytes, report.latency_seconds]],
        symbolSize: 18,
        itemStyle: { color: "transparent", borderColor: colour("amber"), borderWidth: 3, opacity: 1 },
        label: { show: true, position: "top", formatter: "This build", color: colour("text") },
      },
    ],
  });
  const pick = (item: number): void => onBudget?.(points[item]![0]);
  return (
    <>
      <Chart
        label="Latency against SRAM"
        height={240}
        draw={draw}
        describe={(item) => [words[item] ?? ""]}
        onPick={pick}
      />
      {onBudget && (
        <select
          aria-label="Compile with another budget"
          value=""
          onChange={(event) => pick(Number(event.currentTarget.value))}
        >
          <option value="" disabled>
            Compile with another budget…
          </option>
          {words.map((text, item) => (
            <option value={item}>{text}</option>
          ))}
        </select>
      )}
    </>
  );
}
