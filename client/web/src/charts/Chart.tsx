import { CustomChart, LineChart, ScatterChart } from "echarts/charts";
import {
  DataZoomComponent,
  GridComponent,
  MarkAreaComponent,
  MarkLineComponent,
  TooltipComponent,
} from "echarts/components";
import { init, use, type EChartsCoreOption, type EChartsType } from "echarts/core";
import { LabelLayout } from "echarts/features";
import { CanvasRenderer } from "echarts/renderers";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

use([CustomChart, LineChart, ScatterChart, LabelLayout, CanvasRenderer]);
use([DataZoomComponent, GridComponent, MarkAreaComponent, MarkLineComponent, TooltipComponent]);

/** A colour of the style sheet, in the present theme. */
export const colour = (name: string): string =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const axis = (format: (value: number) => string, more: object = {}): object => ({
  type: "value",
  axisLabel: {
    formatter: format,
    color: colour("muted"),
    hideOverlap: true,
    showMaxLabel: "interval" in more ? false : undefined,
  },
  axisLine: { show: false },
  axisTick: { show: false },
  splitLine: { lineStyle: { color: colour("line") } },
  ...more,
});

/** A step between ticks that is a round number of bytes. */
export const byteTicks = (most: number): object => ({ interval: 2 ** Math.ceil(Math.log2(Math.max(most, 16) / 6)) });

interface Props {
  label: string;
  height: number;
  /** Called again when the theme changes. */
  draw: () => EChartsCoreOption;
  /** The lines of an item's tooltip. */
  describe: (item: number) => string[];
  onPick?: (item: number) => void;
}

/** An ECharts chart whose first series holds the items. */
export function Chart({ label, height, draw, describe, onPick }: Props): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const chart = useRef<EChartsType>();

  useEffect(() => {
    const made = (chart.current = init(box.current));
    const observer = new ResizeObserver(() => made.resize());
    observer.observe(box.current!);
    // ECharts would swallow every turn of the wheel, though only those with Ctrl zoom.
    box.current!.addEventListener("wheel", (event) => event.ctrlKey || event.stopPropagation(), { capture: true });
    return () => {
      observer.disconnect();
      made.dispose();
    };
  }, []);

  useEffect(() => {
    // An element with text, never markup: the lines hold names from the model.
    const formatter = ({ dataIndex }: { dataIndex: number }): HTMLElement =>
      Object.assign(document.createElement("div"), { className: "tip", textContent: describe(dataIndex).join("\n") });
    const redraw = (): void =>
      chart.current?.setOption({
        animation: false,
        textStyle: { fontFamily: getComputedStyle(document.body).fontFamily },
        grid: { left: 68, right: 28, top: 22, bottom: 28 },
        tooltip: { formatter, confine: true, backgroundColor: colour("card"), borderColor: colour("line") },
        ...draw(),
      });
    redraw();
    chart.current?.off("click").on("click", ({ dataIndex }) => onPick?.(dataIndex));
    const dark = matchMedia("(prefers-color-scheme: dark)");
    dark.addEventListener("change", redraw);
    return () => dark.removeEventListener("change", redraw);
  });

  return <div ref={box} style={{ height }} role="img" aria-label={label} />;
}
