// A flame graph of the blocks that were made after one moment and were still there at another.
import { persisting } from "./data.js";
import { button, byId } from "./dom.js";
import { countText, numberText, sizeText } from "./units.js";

const ROW = 24;
const NO_STACK = { name: "(other stacks, or none)", place: "" };

function treeOf(data, lane, from, to) {
  const amounts = new Map();
  for (const { stack, bytes, blocks } of persisting(lane.cohorts, from, to)) {
    const sum = amounts.get(stack) ?? { bytes: 0, blocks: 0 };
    amounts.set(stack, { bytes: sum.bytes + bytes, blocks: sum.blocks + blocks });
  }
  const newNode = (frame, parent) => ({ frame, parent, bytes: 0, blocks: 0, children: new Map() });
  const root = newNode({ name: "all", place: "" });
  for (const [stack, { bytes, blocks }] of amounts) {
    const frames = data.stacks[stack].map((number) => data.frames[number]);
    let node = root;
    for (const frame of frames.length > 0 ? frames : [NO_STACK]) {
      if (!node.children.has(frame)) node.children.set(frame, newNode(frame, node));
      node = node.children.get(frame);
    }
    for (; node; node = node.parent) {
      node.bytes += bytes;
      node.blocks += blocks;
    }
  }
  return root;
}

const amountText = (node) => `${sizeText(node.bytes)} in ${countText(node.blocks, "block")}`;

// The largest that fit, and one box for the others that opens when it is clicked.
function childrenOf(node, most) {
  const children = [...node.children.values()].sort((a, b) => b.bytes - a.bytes);
  if (children.length <= most) return children;
  const rest = children.splice(most - 1);
  const sum = (field) => rest.reduce((total, child) => total + child[field], 0);
  const others = {
    frame: { name: `${numberText(rest.length)} more`, place: "" },
    parent: node,
    bytes: sum("bytes"),
    blocks: sum("blocks"),
    children: new Map(rest.entries()),
    isFolded: true,
  };
  return [...children, others];
}

// The callers of `focus` are above it at full width, and lead back out.
function drawFlame(area, focus) {
  const boxes = [];
  let rows = 0;
  const draw = (node, depth, left, width) => {
    const { name, place, isOwn, isPython } = node.frame;
    const label = [sizeText(node.bytes), name, place !== name && place].filter(Boolean).join("  ");
    const box = button(`${isOwn ? "own" : ""} ${isPython ? "python" : ""}`, label, () =>
      drawFlame(area, node),
    );
    box.classList.toggle("sliver", width < 4);
    box.title = `${name}\n${place}\n${amountText(node)}`;
    Object.assign(box.style, { top: `${depth * ROW}px`, left: `${left}%`, width: `${width}%` });
    boxes.push(box);
    rows = Math.max(rows, depth + 1);
  };
  // Each is at least wide enough to click, as four bytes may be what the reader is after.
  const drawBelow = (node, depth, start, width) => {
    const children = childrenOf(node, Math.max(1, Math.floor(width / (node.isFolded ? 2 : 8))));
    const least = Math.min(1, width / children.length);
    const shared = width - least * children.length;
    let left = start;
    for (const child of children) {
      const share = least + (shared * child.bytes) / (node.bytes || 1);
      draw(child, depth, left, share);
      if (!child.isFolded) drawBelow(child, depth + 1, left, share);
      left += share;
    }
  };
  const line = [];
  for (let node = focus; node; node = node.parent) line.unshift(node);
  if (focus.blocks > 0) for (const [depth, node] of line.entries()) draw(node, depth, 0, 100);
  drawBelow(focus, line.length, 0, 100);
  area.replaceChildren(...boxes);
  area.style.height = `${rows * ROW}px`;
}

// `from` and `to` are places among the lane's moments.
export function showFlame(data, lane, from, to) {
  const tree = treeOf(data, lane, from, to);
  const total = tree.blocks > 0 ? amountText(tree) : "Nothing persists between these.";
  byId("persisting").textContent = from > to ? "The first boundary is after the second." : total;
  const hints = [
    tree.blocks > 0 &&
      "Callers are on top: Python in blue, native in orange, libraries in grey. Click a frame to zoom.",
    lane.stride > 1 &&
      `So many blocks outlive their runs that this page keeps one run in ${lane.stride}, and shows the nearest. For any other, use vramtrace report --between.`,
  ];
  byId("flame-hint").textContent = hints.filter(Boolean).join(" ");
  drawFlame(byId("flame"), tree);
}

export function showPeak(data, lane) {
  const place = lane.moments.findIndex(({ kind }) => kind === "peak");
  const tree = treeOf(data, lane, -1, place);
  byId("peak").hidden = tree.blocks === 0;
  byId("peak-amount").textContent = amountText(tree);
  drawFlame(byId("peak-flame"), tree);
}
