import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { BlockChartProps } from "../charts/Blocks";
import { Empty, Loaded } from "../components/basics";
import { bytes, count } from "../format";
import { pause, useLoader } from "../hooks";
import { drawingOf, NODE_HEIGHT, NODE_WIDTH, nodesOf, type Drawing, type GraphNode } from "./nodes";

/** The layout of more takes too long. */
const MAX_NODES = 2000;
const MAX_LETTERS = 30;

interface Measure {
  title: string;
  of: (node: GraphNode) => number;
  format: (value: number) => string;
}

const MEASURES: Measure[] = [
  { title: "cycles", of: (node) => node.cycles, format: count },
  { title: "SRAM", of: (node) => node.sram, format: bytes },
];

const placeOf = ({ kind, run }: GraphNode): string => (kind === "cpu" ? "CPU" : run >= 0 ? `NPU run ${run + 1}` : "");

interface PictureProps extends BlockChartProps {
  nodes: GraphNode[];
  drawing: Drawing;
  measure: Measure;
  scale: number;
}

function Picture({ report, nodes, drawing, measure, scale, selected, onSelect }: PictureProps): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const most = Math.max(1, ...nodes.map(measure.of));
  const current = nodes.findIndex(({ layers }) => layers.includes(selected ?? -1));
  const place = drawing.places[current];
  const pick = (node?: GraphNode): void => {
    const slowest = node?.layers.reduce(
      (a, b) => (report.layers[b]!.cycles > report.layers[a]!.cycles ? b : a),
      node.layers[0]!,
    );
    if (slowest !== undefined) onSelect(slowest);
  };

  useEffect(() => {
    const box = frame.current!;
    const { x, y } = place ?? drawing.places[0] ?? { x: 0, y: 0 };
    const isInView = Math.abs(y * scale - box.scrollTop - box.clientHeight / 2) < box.clientHeight / 2 - NODE_HEIGHT;
    box.scrollTo(x * scale - box.clientWidth / 2, isInView ? box.scrollTop : y * scale - box.clientHeight / 2);
  }, [place, scale]);

  function step(event: KeyboardEvent): void {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    pick(nodes[current < 0 ? nodes.findIndex(({ kind }) => kind !== "edge") : current + by]);
  }

  // A selection then changes only its own outline.
  const shapes = useMemo(
    () => (
      <>
        {drawing.lines.map((points) => (
          <polyline points={points.map(({ x, y }) => `${x},${y}`).join(" ")} />
        ))}
        {nodes.map((node, index) => {
          const { x, y } = drawing.places[index]!;
          const figure = measure.of(node) > 0 ? measure.format(measure.of(node)) : "";
          return (
            <g
              class={`node ${node.kind}`}
              transform={`translate(${x - NODE_WIDTH / 2} ${y - NODE_HEIGHT / 2})`}
              onClick={() => pick(node)}
            >
              <title>{[node.title, node.name, placeOf(node), figure].filter(Boolean).join("\n")}</title>
              <rect width={NODE_WIDTH} height={NODE_HEIGHT} rx={7} />
              <rect
                class="heat"
                width={NODE_WIDTH}
                height={NODE_HEIGHT}
                rx={7}
                fill-opacity={(0.75 * measure.of(node)) / most}
              />
              <text class="title" x={9} y={17}>
                {node.title.length > MAX_LETTERS ? `${node.title.slice(0, MAX_LETTERS - 1)}…` : node.title}
              </text>
              <text x={9} y={34}>
                {[placeOf(node), node.shape].filter(Boolean).join(" · ")}
              </text>
              <text x={NODE_WIDTH - 9} y={34} text-anchor="end">
                {figure}
              </text>
            </g>
          );
        })}
      </>
    ),
    [drawing, measure],
  );

  const marks = useMemo(
    () =>
      nodes.map((node, index) => {
        const width = node.kind === "cpu" ? 100 : (100 * measure.of(node)) / most;
        const y = `${(100 * drawing.places[index]!.y) / drawing.height}%`;
        return <line class={node.kind} x2={`${width}%`} y1={y} y2={y} />;
      }),
    [drawing, measure],
  );

  return (
    <div class="graph">
      <div ref={frame} tabIndex={0} role="group" aria-label="The operators as a graph" onKeyDown={step}>
        <svg
          width={drawing.width * scale}
          height={drawing.height * scale}
          viewBox={`0 0 ${drawing.width} ${drawing.height}`}
        >
          {shapes}
          {place && (
            <rect
              class="chosen"
              x={place.x - NODE_WIDTH / 2}
              y={place.y - NODE_HEIGHT / 2}
              width={NODE_WIDTH}
              height={NODE_HEIGHT}
              rx={7}
            />
          )}
        </svg>
      </div>
      <svg
        class="overview"
        role="img"
        aria-label="The whole graph; a click goes there"
        onClick={({ currentTarget, clientY }) => {
          const { top, height } = currentTarget.getBoundingClientRect();
          const box = frame.current!;
          box.scrollTop = ((clientY - top) / height) * box.scrollHeight - box.clientHeight / 2;
        }}
      >
        {marks}
      </svg>
    </div>
  );
}

/** The network from its inputs to its outputs, with each operator coloured by what it costs. */
export function Network(props: BlockChartProps): JSX.Element {
  const nodes = useMemo(() => nodesOf(props.report), [props.report]);
  const [measure, setMeasure] = useState(MEASURES[0]!);
  const [scale, setScale] = useState(1);
  const isDrawn = nodes.length <= MAX_NODES && props.report.inputs.length + props.report.outputs.length > 0;
  const drawing = useLoader<Drawing>("drawing", async (publish) => {
    await pause(0); // The rest of the page comes first.
    if (isDrawn) publish(drawingOf(nodes));
  });
  if (nodes.length > MAX_NODES) return <Empty>A graph is drawn of up to {count(MAX_NODES)} operators.</Empty>;
  if (!isDrawn) return <Empty>This stored result has no graph. Compile the model again to see it.</Empty>;
  return (
    <>
      <div class="actions">
        {MEASURES.map((choice) => (
          <button aria-pressed={choice === measure} onClick={() => setMeasure(choice)}>
            Colour by {choice.title}
          </button>
        ))}
        <button disabled={scale <= 0.125} onClick={() => setScale(scale / 2)}>
          Zoom out
        </button>
        <button disabled={scale >= 1} onClick={() => setScale(scale * 2)}>
          Zoom in
        </button>
      </div>
      <Loaded from={drawing}>
        {(value) => <Picture {...props} nodes={nodes} drawing={value} measure={measure} scale={scale} />}
      </Loaded>
    </>
  );
}
