// Joins the parts of the page.
import { bestAxis, Chart } from "./chart.js";
import { openLane, readData } from "./data.js";
import { byId } from "./dom.js";
import { showFindings } from "./findings.js";
import { showFlame } from "./flame.js";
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

function pickRun(run) {
  if (!shownLane) return;
  const own = pageData.lanes.find((lane) => lane.process === run.process);
  if (own && !shownLane.runs.includes(run)) showLane(own);
  pickers[0].set("begin", run.id);
  pickers[1].set("end", run.id);
  showPicked();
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

  const { moments } = shownLane;
  const lastEnd = moments.findLast(({ kind }) => kind === "end");
  const from = moments.find(({ kind }) => kind === "begin") ?? moments[0];
  const to = moments.find(({ kind }) => kind === "shortage") ?? lastEnd ?? moments.at(-1);
  for (const picker of pickers) picker.offer(moments);
  pickers[0].set(from.kind, from.run?.id);
  pickers[1].set(to.kind, lastEnd?.run.id);
  showPicked();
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
