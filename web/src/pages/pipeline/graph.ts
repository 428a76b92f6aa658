// Turns lineage into a graph of jobs and datasets, and lays it out from left to right.
import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { LineageEdge } from "../../api/types.ts";
import { isTableName } from "../../sql/quoting.ts";

export const nodeSize = { width: 184, height: 62 };
const mostEdgesToLayOutTwice = 200;

export interface GraphNode extends Point {
  id: string;
  /** A view is both a job and a table, and has one node. */
  kind: "job" | "view" | "table" | "external";
  name: string;
}

export interface GraphEdge {
  from: string;
  to: string;
  job: string;
  /** For SVG. */
  path: string;
}

export interface PipelineGraph {
  width: number;
  height: number;
  /** By column, then from the top. `x` and `y` are a node's centre. */
  nodes: GraphNode[];
  edges: GraphEdge[];
}

type Identity = Pick<GraphNode, "id" | "kind" | "name">;

function jobNode({ job_name, target }: LineageEdge): Identity {
  if (job_name === target) return { id: `table ${target}`, kind: "view", name: target };
  return { id: `job ${job_name}`, kind: "job", name: job_name };
}

function datasetNode(name: string, job: string): Identity {
  if (isTableName(name)) return { id: `table ${name}`, kind: "table", name };
  // Until a job has run, its source is only a kind, such as FILES, which says nothing of what jobs share.
  return { id: name.includes("/") ? `external ${name}` : `external ${name} of ${job}`, kind: "external", name };
}

/** Curves between the columns, and runs level through those that the edge crosses. */
function edgePath(from: Point, to: Point, route: readonly Point[]): string {
  const half = nodeSize.width / 2;
  const crossings = route.slice(1, -1).filter((_, index) => index % 2 === 1);
  let at = { x: from.x + half, y: from.y };
  let path = `M${at.x},${at.y}`;
  for (const stop of [...crossings, to]) {
    const middle = (at.x + stop.x - half) / 2;
    path += `C${middle},${at.y} ${middle},${stop.y} ${stop.x - half - 6},${stop.y}`;
    at = { x: stop.x + half, y: stop.y };
    path += stop === to ? "h4" : `H${at.x}`;
  }
  return path;
}

function layOutInOrder(lineage: readonly LineageEdge[]): PipelineGraph {
  const identities = new Map<string, Identity>();
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel & { job: string }>();
  graph.setGraph({ rankdir: "LR", nodesep: 22, ranksep: 42, marginx: 24, marginy: 24 });

  function connect(from: Identity, to: Identity, job: string): void {
    for (const node of [from, to]) {
      if (identities.get(node.id)?.kind !== "view") identities.set(node.id, node);
      graph.setNode(node.id, { ...nodeSize });
    }
    if (from.id !== to.id) graph.setEdge(from.id, to.id, { job });
  }
  for (const edge of lineage) {
    connect(datasetNode(edge.source, edge.job_name), jobNode(edge), edge.job_name);
    connect(jobNode(edge), datasetNode(edge.target, edge.job_name), edge.job_name);
  }
  layout(graph);

  const centre = (id: string): Point => ({ x: graph.node(id).x ?? 0, y: graph.node(id).y ?? 0 });
  const nodes = Array.from(identities.values(), (node) => ({ ...node, ...centre(node.id) }));
  return {
    width: graph.graph().width ?? 0,
    height: graph.graph().height ?? 0,
    nodes: nodes.sort((a, b) => a.x - b.x || a.y - b.y),
    edges: graph.edges().map(({ v: from, w: to }) => {
      const { job, points = [] } = graph.edge(from, to);
      return { from, to, job, path: edgePath(centre(from), centre(to), points) };
    }),
  };
}

function climbOf({ nodes, edges }: PipelineGraph): number {
  const heights = new Map(nodes.map(({ id, y }) => [id, y]));
  return edges.reduce((sum, { from, to }) => sum + Math.abs((heights.get(from) ?? 0) - (heights.get(to) ?? 0)), 0);
}

/** dagre leaves needless crossings in some orders of its input, so two are tried, and the flatter drawing wins. */
export function layOutPipeline(lineage: readonly LineageEdge[]): PipelineGraph {
  const forwards = layOutInOrder(lineage);
  if (lineage.length > mostEdgesToLayOutTwice) return forwards;
  const backwards = layOutInOrder(lineage.toReversed());
  return climbOf(backwards) < climbOf(forwards) ? backwards : forwards;
}

/** The node, all that feeds it and all that it feeds. */
export function relativesOf(id: string, edges: readonly GraphEdge[]): Set<string> {
  const reach = (near: "from" | "to", far: "from" | "to"): Set<string> => {
    const found = new Set([id]);
    for (const node of found) for (const edge of edges) if (edge[near] === node) found.add(edge[far]);
    return found;
  };
  return new Set([...reach("from", "to"), ...reach("to", "from")]);
}

/** Where an arrow key leads: left and right along edges, up and down within a column. */
export function neighbourOf(node: GraphNode, key: string, { nodes, edges }: PipelineGraph): GraphNode | undefined {
  const leadsTo: Record<string, (other: GraphNode) => boolean> = {
    ArrowLeft: (other) => edges.some(({ from, to }) => from === other.id && to === node.id),
    ArrowRight: (other) => edges.some(({ from, to }) => from === node.id && to === other.id),
    ArrowUp: (other) => other.x === node.x && other.y < node.y,
    ArrowDown: (other) => other.x === node.x && other.y > node.y,
  };
  const distance = (other: GraphNode): number => Math.hypot(other.x - node.x, other.y - node.y);
  return nodes.filter((other) => leadsTo[key]?.(other)).sort((a, b) => distance(a) - distance(b))[0];
}
