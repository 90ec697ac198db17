// Joins the parts of the page.
import { bestAxis, Chart } from "./chart.js";
import { lanesDuring, openLane, persisting, readData } from "./data.js";
import { byId } from "./dom.js";
import { showFindings } from "./findings.js";
import { showFlame, showPeak } from "./flame.js";
import { Picker } from "./picker.js";
import { RunTable } from "./runs.js";

const pageData = readData();
const laneProcesses = [...new Set(pageData.lanes.map((lane) => lane.process))];
const chart = new Chart();
const pickers = ["from", "to"].map((id) => new Picker(id, showPicked));
const runTable = new RunTable(pageData, pickRun);
let shownLane;

function showPicked() {
  const [from, to] = pickers.map((picker) => picker.choose());
  showFlame(pageData, shownLane, from, to);
  chart.pick([shownLane.moments[from], shownLane.moments[to]]);
}

function pick(from, to) {
  pickers[0].set(from.kind, from.run?.id);
  pickers[1].set(to.kind, to.run?.id);
  showPicked();
}

// On the process and device where the run left the most.
function pickRun(run) {
  const lanes = lanesDuring(pageData, run).slice(0, 64);
  if (lanes.length === 0) return;
  const ends = ["begin", "end"].map((kind) => ({ kind, run }));
  const left = lanes.map((lane) => {
    const { moments, cohorts } = openLane(pageData, lane);
    const [from, to] = ends.map(({ kind }) =>
      moments.findIndex((each) => each.kind === kind && each.run === run),
    );
    const bytes = persisting(cohorts, from, to).reduce((sum, cohort) => sum + cohort.bytes, 0);
    return to < 0 ? -1 : bytes + (lane === shownLane.source ? 0.5 : 0);
  });
  const best = lanes[left.indexOf(Math.max(...left))];
  if (best !== shownLane.source) showLane(best);
  // A child that lived within the run has none of its boundaries.
  const has = (kind) => shownLane.moments.some((each) => each.kind === kind);
  pick(has("begin") ? ends[0] : { kind: "start" }, has("end") ? ends[1] : { kind: "exit" });
  byId("persists").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function showChart() {
  if (shownLane) chart.show(shownLane, byId("axis").value);
}

const lanesOf = (process) => pageData.lanes.filter((lane) => lane.process === process);

function showLane(lane) {
  shownLane = openLane(pageData, lane);
  byId("process").selectedIndex = laneProcesses.indexOf(lane.process);
  const options = lanesOf(lane.process).map(
    (each) => new Option(each.device, each.device, false, each === lane),
  );
  byId("device").replaceChildren(...options);
  byId("axis").value = bestAxis(shownLane);
  runTable.follow(lane.process);
  showChart();
  showPeak(pageData, shownLane);

  const { moments } = shownLane;
  const find = ({ kind, id }) => moments.find((each) => each.kind === kind && each.run.id === id);
  const [askedFrom, askedTo] = pageData.between.map(find);
  const lastEnd = moments.findLast(({ kind, run }) => kind === "end" && run.isFinished);
  const failure = moments.find(({ kind }) => kind === "failure");
  byId("lane").textContent =
    pageData.lanes.length > 1 ? `${lane.process.label}, ${lane.device}` : "";
  for (const picker of pickers) picker.offer(moments);
  pick(
    askedFrom ?? moments.find(({ kind }) => kind === "begin") ?? moments[0],
    askedTo ?? failure ?? lastEnd ?? moments.at(-1),
  );
}

function offerLanes() {
  byId("memory").hidden = byId("persists").hidden = false;
  const label = ({ label, command, isRank }) =>
    isRank || !command ? label : `${label}: ${command}`;
  for (const process of laneProcesses) byId("process").append(new Option(label(process)));
  byId("process").parentElement.hidden = laneProcesses.length === 1;
  const chosenLanes = () => lanesOf(laneProcesses[byId("process").selectedIndex]);
  byId("process").addEventListener("input", () => showLane(chosenLanes()[0]));
  byId("device").addEventListener("input", () =>
    showLane(chosenLanes()[byId("device").selectedIndex]),
  );
  byId("axis").addEventListener("input", showChart);
  showLane(pageData.lanes[pageData.firstLane]);
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  showChart();
}

const darkPreference = matchMedia("(prefers-color-scheme: dark)");
darkPreference.addEventListener("change", () => setTheme(darkPreference.matches));
byId("theme").addEventListener("click", () =>
  setTheme(document.documentElement.dataset.theme !== "dark"),
);
setTheme(darkPreference.matches);
byId("text").open = false;
showFindings(pageData);
if (pageData.lanes.length > 0) offerLanes();
