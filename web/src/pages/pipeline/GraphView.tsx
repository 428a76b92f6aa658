import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import {
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type KeyboardEvent,
  type PointerEvent,
  type ReactNode,
} from "react";
import type { Job, LineageEdge, TableHealth } from "../../api/types.ts";
import { epochSeconds } from "../../format.ts";
import { healthOf } from "../../health.ts";
import { links } from "../../routes.ts";
import { IconButton } from "../../ui/controls.tsx";
import { useNow } from "../../ui/values.tsx";
import { layOutPipeline, neighbourOf, nodeSize, relativesOf, type GraphNode } from "./graph.ts";
import { NodeCard } from "./NodeCard.tsx";
import "./graph.css";

interface GraphViewProps {
  lineage: readonly LineageEdge[];
  jobs: readonly Job[];
  tables: readonly TableHealth[];
}

/** A wider graph scrolls, rather than shrinking until it cannot be read. */
const smallestFit = 0.7;
/** A job's edges show a flow for this long after a commit. */
const flowSeconds = 20;

function panByDragging(event: PointerEvent<HTMLElement>): void {
  if (event.pointerType === "mouse" && event.buttons === 1) {
    event.currentTarget.scrollBy(-event.movementX, -event.movementY);
  }
}

export function GraphView({ lineage, jobs, tables }: GraphViewProps): ReactNode {
  const graph = useMemo(() => layOutPipeline(lineage), [lineage]);
  const viewport = useRef<HTMLDivElement>(null);
  const [viewportWidth, setViewportWidth] = useState(0);
  const [zoom, setZoom] = useState<number>();
  const [pointedAt, setPointedAt] = useState<string>();
  const now = useNow(2000);

  useLayoutEffect(() => {
    const element = viewport.current;
    if (!element) return undefined;
    const observer = new ResizeObserver(() => setViewportWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const scale = zoom ?? Math.max(smallestFit, Math.min(1, (viewportWidth - 1) / graph.width));
  const jobsByName = new Map(jobs.map((job) => [job.job_name, job]));
  const tablesByName = new Map(tables.map((table) => [table.table_name, table]));
  const related = pointedAt === undefined ? undefined : relativesOf(pointedAt, graph.edges);
  const dimming = (...ids: string[]): string => (related && !ids.every((id) => related.has(id)) ? "dimmed" : "");

  function edgeState(job: Job | undefined): string {
    if (!job || job.state === "paused") return "";
    if (healthOf(job).tone === "bad") return "broken";
    const hasJustCommitted = job.last_commit_at !== null && now - epochSeconds(job.last_commit_at) < flowSeconds;
    return job.state === "running" || hasJustCommitted ? "flowing" : "";
  }

  function moveFocus(event: KeyboardEvent, node: GraphNode): void {
    const next = neighbourOf(node, event.key, graph);
    if (!next || event.altKey) return;
    event.preventDefault();
    viewport.current?.querySelectorAll<HTMLElement>(".node")[graph.nodes.indexOf(next)]?.focus();
  }

  function renderNode(node: GraphNode): ReactNode {
    const job = node.kind === "job" || node.kind === "view" ? jobsByName.get(node.name) : undefined;
    const link = node.kind === "table" ? links.table(node.name) : job && links.job(node.name);
    const Element = link ? "a" : "div";
    return (
      <Element
        key={node.id}
        href={link}
        role={link ? undefined : "group"}
        tabIndex={0}
        draggable={false}
        title={[node.name, job?.last_error ?? []].flat().join("\n")}
        className={`node ${node.kind} ${job ? healthOf(job).tone : ""} ${dimming(node.id)}`}
        style={{ ...nodeSize, left: node.x - nodeSize.width / 2, top: node.y - nodeSize.height / 2 }}
        onKeyDown={(event: KeyboardEvent) => moveFocus(event, node)}
        onFocus={() => setPointedAt(node.id)}
        onBlur={() => setPointedAt(undefined)}
        onPointerEnter={() => setPointedAt(node.id)}
        onPointerLeave={() => setPointedAt(undefined)}
      >
        <NodeCard node={node} job={job} table={tablesByName.get(node.name)} />
      </Element>
    );
  }

  return (
    <section className="card graph" aria-label="Pipeline graph">
      <div ref={viewport} className="graph-viewport" onPointerMove={panByDragging}>
        <div className="graph-canvas" style={{ width: graph.width, height: graph.height, zoom: scale }}>
          <svg width={graph.width} height={graph.height} aria-hidden>
            <marker id="arrow" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="4.5" markerHeight="4.5" orient="auto">
              <path d="M0,0L6,3L0,6z" />
            </marker>
            {graph.edges.map(({ from, to, job, path }) => (
              <path
                key={`${from} ${to}`}
                d={path}
                className={`edge ${edgeState(jobsByName.get(job))} ${dimming(from, to)}`}
                markerEnd="url(#arrow)"
              />
            ))}
          </svg>
          {graph.nodes.map(renderNode)}
        </div>
      </div>
      <div className="card-foot row" data-repeats>
        <span>Point at a node to trace its lineage. Arrow keys follow the edges.</span>
        <IconButton icon={ZoomOut} label="Zoom out" onClick={() => setZoom(Math.max(0.25, scale / 1.2))} />
        <IconButton icon={ZoomIn} label="Zoom in" onClick={() => setZoom(Math.min(1.5, scale * 1.2))} />
        <IconButton icon={Maximize} label="Reset the zoom" onClick={() => setZoom(undefined)} />
      </div>
    </section>
  );
}
