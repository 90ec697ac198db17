// Memory over time, stacked by site.

import { byId, element, PALETTE, swatch, themeColour } from "./dom.js";
import { drawMarks, stripsOf } from "./marks.js";
import { numberText, sizeText, timeText } from "./units.js";

// A time axis shows little of a few events, or of those that are crowded into a moment.
export function bestAxis({ points, runs }) {
  const timeAt = (share) => points[Math.floor((points.length - 1) * share)].time;
  const start = Math.min(points[0].time, runs[0]?.begin ?? Infinity);
  const span = Math.max(timeAt(1), runs.at(-1)?.end ?? 0) - start;
  return points.length < 100 || timeAt(0.9) - timeAt(0.1) < span * 0.25 ? "event" : "time";
}

function countUpTo(sorted, time) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle].time <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Moments between the same two events are spread out, so that a run with no event has a width.
function eventAt({ points, moments }, time) {
  const next = countUpTo(points, time);
  const [before, after] = [points[next - 1] ?? { event: 0, time: -1 }, points[next]];
  if (time === before.time) return before.event;
  if (after?.event > before.event + 1) {
    const share = (time - before.time) / (after.time - before.time);
    return before.event + share * (after.event - before.event);
  }
  const [first, own, last] = [before.time, time, after ? after.time - 1 : Infinity].map((each) =>
    countUpTo(moments, each),
  );
  return before.event + (own - first) / (last - first + 1);
}

export class Chart {
  #graph;
  #lane;
  #placeOf;
  #strips;
  #picked = [];

  show(lane, axis) {
    this.#lane = lane;
    this.#strips = stripsOf(lane.runs);
    const { bands, process } = lane;
    this.#placeOf = (time) => (axis === "time" ? time - process.start : eventAt(lane, time));
    const colours = bands.map((_, place) => PALETTE[place]);
    this.#showLegend(colours, () => this.show(lane, axis));
    const rows = this.#rows(axis);
    const axisText = axis === "time" ? (x) => timeText(x, 7) : (x) => (x % 1 ? "" : numberText(x));
    // A request far beyond the device's size must not flatten the rest.
    const requested = lane.failures.map((each) =>
      Math.min(each.inUse + each.requested, 1.25 * Math.max(lane.size, lane.peak)),
    );
    const isWhole = bands.every((band) => !band.isHidden);
    const totals = rows.map((row) => row.slice(1).reduce((sum, bytes) => sum + bytes, 0));
    const top = Math.max(1, ...(isWhole ? [lane.peak, ...requested] : totals));
    this.#graph?.destroy();
    // It draws its first series on top.
    this.#graph = new Dygraph(byId("chart"), rows, {
      labels: ["x", ...bands.map((_, place) => `band ${place}`)],
      colors: colours.reverse(),
      stackedGraph: true,
      stepPlot: true,
      fillAlpha: 0.9,
      strokeWidth: 0,
      series: { "band 0": { strokeWidth: 0.3 } }, // so that a peak of no width still shows
      highlightCircleSize: 0,
      legend: "never",
      valueRange: [0, top * (1.07 + 0.07 * this.#strips.length)],
      gridLineColor: themeColour("--rule"),
      axisLineColor: themeColour("--rule"),
      axes: {
        x: { axisLabelFormatter: axisText, drawGrid: false, pixelsPerLabel: 110 },
        y: {
          axisLabelFormatter: (y) => (y % 1 ? "" : sizeText(y)),
          labelsKMG2: true,
          axisLabelWidth: 72,
        },
      },
      drawCallback: (graph) => this.#drawMarks(graph),
      highlightCallback: (_event, _x, _points, row) => this.#showPoint(row - 1),
      unhighlightCallback: () => this.#showPoint(),
    });
    this.#showPoint();
  }

  pick(moments) {
    this.#picked = moments;
    this.#drawMarks(this.#graph);
  }

  #drawMarks(graph) {
    drawMarks(graph, {
      lane: this.#lane,
      strips: this.#strips,
      placeOf: this.#placeOf,
      picked: this.#picked,
    });
  }

  // The points, with a row before and after so that every run is within them.
  #rows(axis) {
    const { points, bands, runs, process, failures } = this.#lane;
    const valuesAt = (place) =>
      bands.map((band) => (band.isHidden ? 0 : (band.bytes[place] ?? 0))).reverse();
    const rows = points.map((point, place) => [
      axis === "time" ? point.time - process.start : point.event,
      ...valuesAt(place),
    ]);
    const ends = [...runs.map((run) => run.end), ...failures.map((each) => each.time)];
    const lastTime = Math.min(
      ends.reduce((a, b) => Math.max(a, b), 0),
      process.end,
    );
    const first = Math.min(rows[0][0], Math.max(0, this.#placeOf(runs[0]?.begin ?? Infinity)));
    const last = Math.max(rows.at(-1)[0], this.#placeOf(lastTime));
    const margin = (last - first) / 100 || 1;
    return [
      [Math.max(0, first - margin), ...valuesAt(points[0].event === 0 ? 0 : -1)], // a snapshot's older blocks
      ...rows,
      [last + margin, ...valuesAt(points.length - 1)],
    ];
  }

  #showLegend(colours, redraw) {
    const items = this.#lane.bands.map((band, place) => {
      const box = Object.assign(element("input"), { type: "checkbox", checked: !band.isHidden });
      box.setAttribute("aria-label", `Show ${band.label}`);
      box.addEventListener("change", () => {
        band.isHidden = !box.checked;
        redraw();
      });
      const item = element(
        "li",
        "",
        box,
        swatch(colours[place]),
        element("code", "", band.label),
        element("output"),
      );
      item.title = band.site;
      return item;
    });
    byId("legend").replaceChildren(...items);
  }

  // With no point, each band's own peak.
  #showPoint(place) {
    const { points, bands, runs, process, peak } = this.#lane;
    const point = points[place];
    byId("legend")
      .querySelectorAll("output")
      .forEach((output, band) => {
        const { bytes, most } = bands[band];
        output.value = point ? sizeText(bytes[place]) : `up to ${sizeText(most)}`;
      });
    let text = `The peak is ${sizeText(peak)}. Drag to zoom in, and double-click to zoom out.`;
    if (bands.some((band) => band.isHidden)) text += " Some bands are hidden: tick them below.";
    if (point) {
      const total = bands.reduce((sum, band) => sum + band.bytes[place], 0);
      const run = runs.findLast((each) => each.begin <= point.time && point.time <= each.end);
      const where = run ? `in run ${run.id}, ${run.name}` : "outside any run";
      text = `${sizeText(total)} after ${timeText(point.time - process.start, 6)}, ${where}`;
    }
    byId("readout").textContent = text;
  }
}
