import { expect, test } from "@playwright/test";
import { layOutPipeline, relativesOf } from "../src/pages/pipeline/graph.ts";

const graph = layOutPipeline([
  { job_name: "load_a", source: "FILES", target: "lake.d.a" },
  { job_name: "load_b", source: "FILES", target: "lake.d.b" },
  { job_name: "join", source: "lake.d.totals", target: "SNOWFLAKE sf.d.out" },
  { job_name: "join", source: "lake.d.a", target: "SNOWFLAKE sf.d.out" },
  { job_name: "lake.d.totals", source: "lake.d.a", target: "lake.d.totals" },
]);

test("gives a view one node, and jobs that have not run a source each", () => {
  expect(graph.nodes.filter(({ name }) => name === "lake.d.totals").map(({ kind }) => kind)).toEqual(["view"]);
  expect(graph.nodes.filter(({ name }) => name === "FILES")).toHaveLength(2);
});

test("lays every edge from left to right", () => {
  const columns = new Map(graph.nodes.map(({ id, x }) => [id, x]));
  expect(graph.edges).toHaveLength(8);
  for (const { from, to } of graph.edges) expect(columns.get(from)).toBeLessThan(columns.get(to) ?? 0);
});

test("traces what feeds a node and what it feeds, and nothing beside them", () => {
  const related = relativesOf("table lake.d.totals", graph.edges);
  const names = graph.nodes.filter(({ id }) => related.has(id)).map(({ name }) => name);
  expect(names).toEqual(["FILES", "load_a", "lake.d.a", "lake.d.totals", "join", "SNOWFLAKE sf.d.out"]);
});
