// What is drawn over the chart: the runs, the picked boundaries and each request that was refused.
import { byId, themeColour } from "./dom.js";
import { sizeText } from "./units.js";

const STRIP = 17;

const MOST_STRIPS = 3;

// Nested runs go on the strips below their parents'.
export function stripsOf(runs) {
  const strips = [];
  let open = [];
  for (const run of runs) {
    open = open.filter((outer) => outer.end > run.begin);
    const depth = Math.min(open.length, MOST_STRIPS - 1);
    strips[depth] ??= [];
    strips[depth].push(run);
    open.push(run);
  }
  return strips;
}

function drawRuns(pen, area, spans, top) {
  const visible = spans.filter(({ left, right }) => right >= area.x && left <= area.x + area.w);
  const areFew = visible.length <= area.w / 25;
  const [ink, faint] = ["--ink", "--faint"].map(themeColour);
  let last = -Infinity;
  visible.forEach(({ run, left, right }, place) => {
    if (Math.abs(right - last) < 3) return; // too close to the one before to be told apart
    last = right;
    pen.fillStyle = faint;
    pen.globalAlpha = place % 2 ? 0.28 : 0.14;
    pen.fillRect(left, top, Math.max(1, right - left), STRIP - 1);
    pen.globalAlpha = 0.35;
    for (const x of areFew ? [left, right] : [right]) {
      pen.fillRect(Math.round(x), top, 1, areFew ? area.h : STRIP - 1);
    }
    pen.globalAlpha = 1;
    const start = Math.max(left, area.x) + 4;
    const labels = [
      `${run.id}  ${run.name}`,
      `${run.id}  ${run.name.split("::").at(-1)}`,
      `${run.id}`,
    ];
    const label = labels.find((each) => pen.measureText(each).width < right - start - 2);
    pen.fillStyle = ink;
    if (label && right - left > 28) pen.fillText(label, start, top + 12);
  });
}

function drawDeviceSize(pen, graph, { device, size }) {
  const [area, y] = [graph.getArea(), graph.toDomYCoord(size)];
  if (y < STRIP) return;
  pen.fillStyle = themeColour("--faint");
  for (let x = area.x; x < area.x + area.w; x += 8) pen.fillRect(x, y, 4, 1);
  pen.fillText(`${device} has ${sizeText(size)}`, area.x + 24, y + 13);
}

function drawFailure(pen, graph, x, failure) {
  const [base, top] = [failure.inUse, failure.inUse + failure.requested].map((bytes) =>
    Math.max(STRIP, graph.toDomYCoord(bytes)),
  );
  pen.fillStyle = themeColour("--fail");
  pen.fillRect(x - 1, STRIP, 2, graph.getArea().h - STRIP);
  pen.fillRect(x - 5, top, 10, Math.max(2, base - top));
  const isOnTheRight = x > graph.getArea().w / 2;
  pen.textAlign = isOnTheRight ? "right" : "left";
  pen.font = "bold 13px system-ui, sans-serif";
  const label = `out of memory: ${sizeText(failure.requested)} more was refused`;
  pen.fillText(label, x + (isOnTheRight ? -12 : 12), Math.max(top + 4, STRIP + 14));
}

export function drawMarks(graph, { lane, strips, placeOf, picked }) {
  const canvas = byId("marks");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d");
  const area = graph.getArea();
  const xOf = (time) => graph.toDomXCoord(placeOf(time));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.rect(area.x, 0, area.w, area.h);
  pen.clip();
  pen.font = "11px system-ui, sans-serif";
  strips.forEach((runs, depth) => {
    const spans = runs.map((run) => ({ run, left: xOf(run.begin), right: xOf(run.end) }));
    drawRuns(pen, area, spans, depth * STRIP);
  });
  if (lane.size > 0) drawDeviceSize(pen, graph, lane);
  pen.fillStyle = themeColour("--link");
  for (const moment of picked) pen.fillRect(xOf(moment.time) - 1, 0, 2, area.h);
  for (const failure of lane.failures) drawFailure(pen, graph, xOf(failure.time), failure);
}
