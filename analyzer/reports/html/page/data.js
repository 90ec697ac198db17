// Reads what page_data.cpp wrote. Times are nanoseconds since the host's first process began.
import { byId } from "./dom.js";

export const MOMENTS = ["start", "begin", "end", "peak", "failure"];

function sums(steps) {
  let sum = 0;
  return steps.map((step) => {
    sum += step;
    return sum;
  });
}

// From an object of columns, each of steps.
function rowsOf(columns) {
  const rows = [];
  for (const [name, steps] of Object.entries(columns)) {
    sums(steps).forEach((value, place) => {
      rows[place] ??= {};
      rows[place][name] = value;
    });
  }
  return rows;
}

export function readData() {
  const data = JSON.parse(byId("data").textContent);
  const { texts, processes } = data;
  data.frames = data.frames.map(([name, place, isPython, isOwn]) => ({
    name: texts[name],
    place: texts[place],
    isPython,
    isOwn,
  }));
  data.runs = rowsOf(data.runs).map((run, place) => ({
    ...run,
    id: place + 1,
    name: texts[run.name] + (!run.isFinished ? " (unfinished)" : run.hasFailed ? " (failed)" : ""),
    process: processes[run.process],
    end: run.begin + run.duration,
    change: run.left - run.before,
  }));
  for (const lane of data.lanes) lane.process = processes[lane.process];
  for (const finding of data.findings) finding.series = sums(finding.series);
  return data;
}

// A run counts for its own process, and for the descendants that were alive during it.
function isDuring(data, process, run) {
  let owner = process;
  while (owner && owner !== run.process) owner = data.processes[owner.parent];
  return Boolean(owner) && run.begin <= process.end && run.end >= process.start;
}

export const lanesDuring = (data, run) =>
  data.lanes.filter((lane) => isDuring(data, lane.process, run));

// What was made after one moment and was still there at another, by their places in the lane.
export const persisting = (cohorts, from, to) =>
  cohorts.filter(({ first, end }) => from < first && first <= to && to < end);

// A band that would flatten all that fails begins hidden.
function bandsOf(data, lane) {
  const bands = lane.bands.map((band) => {
    const bytes = sums(band.bytes);
    const [site, label] = [band.site, band.label].map((text) => data.texts[text]);
    return { site, label, bytes, fails: band.fails, most: Math.max(...bytes) };
  });
  const failing = bands.reduce((sum, band) => sum + (band.fails ? band.most : 0), 0);
  for (const band of bands) {
    band.isHidden = lane.failures.length === 0 && failing > 0 && band.most > 20 * failing;
  }
  return bands;
}

// Only once it is shown, as there may be thousands.
export function openLane(data, lane) {
  const moments = rowsOf(lane.moments).map((moment) => {
    const kind = MOMENTS[moment.kind];
    const run = data.runs[moment.run - 1];
    return { kind, run, time: run?.[kind] ?? moment.time };
  });
  moments.push({ kind: "exit", time: lane.process.end });
  return {
    ...lane,
    source: lane,
    moments,
    runs: data.runs.filter((run) => isDuring(data, lane.process, run)),
    points: rowsOf(lane.points),
    bands: bandsOf(data, lane),
    cohorts: rowsOf(lane.cohorts).map((cohort) => ({
      ...cohort,
      end: cohort.moments === 0 ? Infinity : cohort.first + cohort.moments,
    })),
  };
}
