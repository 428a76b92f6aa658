import { useEffect, useRef, useSyncExternalStore, type ReactNode } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { absent, timeAt } from "../format.ts";
import "./time-chart.css";

export interface ChartSeries {
  label: string;
  /** The name of a colour in tokens.css. */
  colour: string;
}

/** How a chart looks. It must be a constant, as the chart is built again when it changes. */
export interface ChartStyle {
  shape: "stacked bars" | "steps";
  series: readonly ChartSeries[];
  formatValue: (value: number) => string;
  formatTick: (value: number) => string;
  range: (min: number, max: number) => [number, number];
}

interface TimeChartProps {
  /** Says what the chart shows, to those who cannot see it. */
  label: string;
  style: ChartStyle;
  /** Seconds since 1970, ascending. */
  times: readonly number[];
  /** A list for each series. */
  values: readonly (readonly (number | null)[])[];
}

const height = 190;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function subscribeToTheme(onChange: () => void): () => void {
  const observer = new MutationObserver(onChange);
  observer.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  prefersDark.addEventListener("change", onChange);
  return () => {
    observer.disconnect();
    prefersDark.removeEventListener("change", onChange);
  };
}

/** A canvas cannot use CSS variables, so an element works the colour out. */
function resolveColour(name: string): string {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/** Each bar reaches the sum of its own and the later series, which are drawn over it. */
function stacked(values: TimeChartProps["values"]): number[][] {
  return values.map((own, series) =>
    own.map((_, at) => values.slice(series).reduce((sum, list) => sum + (list[at] ?? 0), 0)),
  );
}

function formatTicks(ticks: number[], step: number): string[] {
  const [from, to] = step >= 86_400 ? [5, 10] : step >= 60 ? [11, 16] : [11, 19];
  return ticks.map((tick) => (tick % 86_400 === 0 ? timeAt(tick).slice(5, 10) : timeAt(tick).slice(from, to)));
}

/** Else the first and the last bar would be cut in half. */
function withRoomForBars(plot: uPlot, min: number, max: number): uPlot.Range.MinMax {
  const halfBar = (max - min) / (plot.data[0].length - 1) / 2;
  return [min - halfBar, max + halfBar];
}

function plotOptions(style: ChartStyle, width: number): uPlot.Options {
  const isBars = style.shape === "stacked bars";
  const axis: uPlot.Axis = {
    stroke: resolveColour("muted"),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
  };
  const series = style.series.map(({ label, colour }, index): uPlot.Series => ({
    label,
    stroke: resolveColour(colour),
    fill: isBars ? resolveColour(colour) : undefined,
    width: isBars ? 0 : index === 0 ? 2.5 : 1.25,
    paths: isBars ? uPlot.paths.bars?.({ size: [0.72, 28] }) : uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
    value: (plot, value: number | null, at, point) => {
      if (value === null || point === null) return absent;
      return style.formatValue(value - (isBars ? (plot.data[at + 1]?.[point] ?? 0) : 0));
    },
  }));
  return {
    width,
    height,
    padding: [10, 24, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: {
      x: { range: isBars ? withRoomForBars : undefined },
      y: { range: (_plot, min, max) => style.range(min, max) },
    },
    series: [
      { label: "UTC", value: (_plot, time: number | null) => (time === null ? absent : timeAt(time)) },
      ...series,
    ],
    axes: [
      {
        ...axis,
        // The gap clears the lowest label of the other axis.
        gap: 12,
        size: 34,
        space: 80,
        grid: { show: false },
        values: (_plot, ticks, _axis, _space, step) => formatTicks(ticks, step),
      },
      {
        ...axis,
        size: 54,
        space: 34,
        grid: { stroke: resolveColour("line"), width: 1 },
        values: (_plot, ticks) => ticks.map(style.formatTick),
      },
    ],
  };
}

export function TimeChart({ label, style, times, values }: TimeChartProps): ReactNode {
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const theme = useSyncExternalStore(
    subscribeToTheme,
    () => `${document.documentElement.dataset.theme ?? ""} ${String(prefersDark.matches)}`,
  );

  useEffect(() => {
    const element = frame.current;
    if (!element) return undefined;
    const created = new uPlot(plotOptions(style, element.clientWidth), undefined, element);
    const observer = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    plot.current = created;
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, [style, theme]);

  useEffect(() => {
    const lists = style.shape === "stacked bars" ? stacked(values) : values.map((list) => [...list]);
    plot.current?.setData([[...times], ...lists]);
  }, [style, theme, times, values]);

  return <div ref={frame} className="time-chart" role="img" aria-label={label} />;
}
