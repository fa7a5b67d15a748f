// The network as a graph: a node for each operator of the source model, and for each input and output.

import { Graph, layout } from "@dagrejs/dagre";
import { operatorOf } from "../figures";
import type { InspectedTensor, Report } from "../messages";

export interface GraphNode {
  kind: "npu" | "cpu" | "edge";
  title: string;
  /** The shape of its result. */
  shape: string;
  name: string;
  /** The indices of its layers. */
  layers: number[];
  /** The NPU run that holds it, or -1. */
  run: number;
  cycles: number;
  sram: number;
  /** The nodes that it reads. */
  reads: Set<number>;
}

export interface Point {
  x: number;
  y: number;
}

export interface Drawing {
  width: number;
  height: number;
  /** The middle of each node. */
  places: Point[];
  lines: Point[][];
}

export const NODE_WIDTH = 230;
export const NODE_HEIGHT = 42;

export function nodesOf({ layers, inputs, outputs }: Report): GraphNode[] {
  const blank = (): Omit<GraphNode, "kind" | "title" | "shape" | "name"> => ({
    layers: [],
    run: -1,
    cycles: 0,
    sram: 0,
    reads: new Set(),
  });
  const edge =
    (title: string) =>
    ({ name, type, shape }: InspectedTensor): GraphNode => ({
      ...blank(),
      kind: "edge",
      title: `${title} ${name}`,
      shape: `${type} ${shape.join("×")}`,
      name,
    });
  const nodes = [...inputs.map(edge("Input")), ...outputs.map(edge("Output"))];
  const byOperator = new Map<string, number>();
  const nodeOfLayer: number[] = [];
  layers.forEach((layer, index) => {
    // One operator may take many layers, and a copy at the model's edge belongs to none.
    const key = (layer.source_operators[0] ?? -1) < 0 ? `copy ${index}` : `${operatorOf(layer)} ${layer.run}`;
    if (!byOperator.has(key)) {
      byOperator.set(key, nodes.length);
      nodes.push({
        ...blank(),
        kind: layer.on_npu ? "npu" : "cpu",
        title: operatorOf(layer),
        shape: "",
        name: layer.name,
      });
    }
    const own = (nodeOfLayer[index] = byOperator.get(key)!);
    const node = nodes[own]!;
    node.layers.push(index);
    node.run = layer.run;
    node.shape = layer.output_shape.join("×");
    node.cycles += layer.cycles;
    node.sram = Math.max(node.sram, layer.live_sram_bytes);
    for (const source of [...layer.reads_inputs, ...layer.reads_layers.map((read) => nodeOfLayer[read] ?? own)]) {
      if (source !== own) node.reads.add(source);
    }
    for (const output of layer.writes_outputs) nodes[inputs.length + output]?.reads.add(own);
  });
  return nodes;
}

/** From top to bottom. */
export function drawingOf(nodes: GraphNode[]): Drawing {
  const graph = new Graph().setGraph({ nodesep: 20, ranksep: 22, edgesep: 8, marginx: 12, marginy: 12 });
  nodes.forEach((_, index) => graph.setNode(String(index), { width: NODE_WIDTH, height: NODE_HEIGHT }));
  nodes.forEach(({ reads }, index) => reads.forEach((source) => graph.setEdge(String(source), String(index), {})));
  layout(graph);
  const { width = 0, height = 0 } = graph.graph() as Partial<Drawing>;
  return {
    width,
    height,
    places: nodes.map((_, index) => graph.node(String(index)) as Point),
    lines: graph.edges().map((line) => (graph.edge(line) as { points: Point[] }).points),
  };
}
