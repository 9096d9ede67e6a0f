// A step as two tables, the registers and the memory. Users' text enters the page only as text nodes.
function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const MEANINGS = {
  unmoved: "clipped, masked or padding",
  outside: "outside the array",
  misaligned: "misaligned: part of two elements",
  guilty: "named by the finding",
  array: "the array's edge",
  surface: "the surface's edge",
};
const compareRows = (a, b) => a.map((each, axis) => each - b[axis]).find(Boolean) ?? 0;
const distinct = (rows) => [...new Map(rows.map((row) => [row.join(), row])).values()].sort(compareRows);

class Grids {
  // `onPick(link)` is called on a click. `guilty` are the links that a finding names.
  constructor(step, guilty, onPick) {
    Object.assign(this, { step, onPick, guilty: new Set(guilty), cells: new Map(), meanings: new Set() });
    const values = step.byRegister.map((_, register) => step.valueOf(register));
    const labels = labelsOf([...values.map((each) => each ?? 0), ...step.found], step.dtype);
    this.labels = values.map((each, at) => (each !== undefined ? labels[at] : step.hasRegisters ? "?" : ""));
    this.foundLabels = labels.slice(values.length);
    const panels = [...(step.hasRegisters ? [this.registers()] : []), this.memory()];
    const keys = Object.keys(MEANINGS).filter((each) => this.meanings.has(each));
    const legend = keys.map((each) => make("span", {}, make("span", { className: `key ${each}` }), MEANINGS[each]));
    this.nodes = [...panels, make("p", { className: "legend" }, ...legend)];
  }

  // One cell, for the links that share its register or its element.
  cell(links, label) {
    const { step } = this;
    const link = links.find((each) => each.fate === "outside") ?? links.findLast((each) => each.fate === "moved") ?? links[0];
    const classes = [["moved", "outside"].includes(link.fate) ? link.fate : "unmoved"];
    if (link.fate === "moved" && step.isMisaligned(link)) classes.push("misaligned");
    if (links.some((each) => this.guilty.has(each))) classes.push("guilty");
    const light = (isOn) => () => this.partners(link).forEach((each) => each.classList.toggle("lit", isOn));
    const node = make("td", { onclick: () => this.onPick(link), onmouseenter: light(true), onmouseleave: light(false) }, label(link));
    node.classList.add(...classes);
    node.title = (link.fate === "moved" ? whatMoved(step, link) : whyDropped(step, link))[0];
    node.dataset.register = link.inTile;
    classes.forEach((each) => this.meanings.add(each));
    for (const { register } of links) this.cells.set(register, [...(this.cells.get(register) ?? []), node]);
    return node;
  }

  partners(link) {
    return this.cells.get(link.register) ?? [];
  }

  pick(link) {
    for (const each of [...this.cells.values()].flat()) each.classList.remove("picked");
    for (const each of this.partners(link)) {
      each.classList.add("picked");
      const [cell, frame] = [each, each.closest(".scroll")].map((node) => node.getBoundingClientRect());
      const beyond = (low, high) => Math.max(cell[high] - frame[high] + 20, 0) + Math.min(cell[low] - frame[low], 0);
      each.closest(".scroll").scrollBy(beyond("left", "right"), beyond("top", "bottom"));
    }
  }

  registers() {
    const { step } = this;
    const width = step.run.registerBytes / step.itemsize;
    const table = (links, number, rowName) => {
      const cells = this.gather(links, (link) => [Math.floor(number(link) / width), number(link) % width]);
      const columns = distinct([...cells.values()].map(({ place }) => place.slice(1))).flat();
      const label = (link) => this.labels[link.register];
      const rows = distinct([...cells.values()].map(({ place }) => place.slice(0, 1)));
      const lanes = rows.map((row) => columns.map((column) => cells.get([...row, column].join())?.links[0].lane ?? ""));
      return this.withLanes(this.table(cells, rows, columns, rowName, label), lanes);
    };
    const [kept, others] = [true, false].map((wanted) => step.links.filter((link) => link.inTile >= 0 === wanted));
    const title = `${step.tile ? "The tile's registers" : "Registers"} ${step.sends ? "sent" : "received"}`;
    const parts = [make("h4", {}, title, make("span", { className: "faint" }, ` ${step.dtype}`))];
    if (kept.length) parts.push(table(kept, (link) => link.inTile, ([row]) => `r${row}: reg[${row * width}]`));
    if (others.length) parts.push(make("h4", {}, "The rest of the message"), table(others, (link) => link.register, ([row]) => row * width));
    return make("div", { className: "registers" }, ...parts);
  }

  // Puts each register's lanes above it, unless they are those of the register before.
  withLanes(frame, lanes) {
    [...frame.querySelectorAll("tr")].slice(1).forEach((row, at) => {
      if (lanes[at].every((each, column) => each === "" || each === lanes[at - 1]?.[column])) return;
      row.before(make("tr", { className: "lanes" }, ...["lane", ...lanes[at]].map((each) => make("th", {}, String(each)))));
    });
    return frame;
  }

  memory() {
    const { step } = this;
    const { array, edges } = step;
    const title = !array.key ? "Memory" : `${array.name}: ${array.dtype}[${array.shape.join(", ")}]${step.surface ? ", by the surface's rows and columns" : ""}`;
    const heading = make("h4", {}, title, make("span", { className: "faint" }, step.action === "atomic" ? " as the atomic found it" : ""));
    const placed = step.links.filter((link) => link.place);
    if (!placed.length) return make("div", { className: "memory" }, heading, "No element is reached.");

    // A vector is cut into rows. The nearest places inside each edge are shown too, so that the edge can be drawn.
    const fold = placed[0].place.length === 1 ? step.run.registerBytes / array.itemsize : 0;
    const shown = (place) => (fold ? [Math.floor(place[0] / fold), ((place[0] % fold) + fold) % fold] : place);
    const cells = this.gather(placed, (link) => shown(link.place));
    const nearest = Object.values(edges).flatMap((bounds) => placed.map(({ place }) => {
      const inside = [...place];
      for (const [axis, first, stop] of bounds) inside[axis] = Math.max(first, Math.min(place[axis], stop - 1));
      return shown(inside);
    }));
    const places = [...[...cells.values()].map(({ place }) => place), ...nearest];
    const label = (link) => {
      if (link.fate !== "moved" || !step.isWhole(link)) return "";
      return step.action === "atomic" ? this.foundLabels[link.register] : this.labels[link.register];
    };
    const rows = distinct(places.map((place) => place.slice(0, -1)));
    const columns = distinct(places.map((place) => place.slice(-1))).flat();
    const decorate = (node, place) => this.markEdges(node, fold ? [place[0] * fold + place[1]] : place);
    const table = this.table(cells, rows, columns, (row) => (fold ? row[0] * fold : row.join()), label, decorate);
    return make("div", { className: "memory" }, heading, make("div", { className: "beside" }, table, ...this.map(placed)));
  }

  // The axis along which the rows of the memory's table count.
  rowAxis(rank) {
    const surfaceAxes = (this.step.bounds ?? []).map(([axis]) => axis).filter((axis) => axis < rank - 1);
    return surfaceAxes.length ? Math.max(...surfaceAxes) : rank - 2;
  }

  markEdges(node, place) {
    for (const [owner, bounds] of Object.entries(this.step.edges).reverse()) {
      if (!bounds.every(([axis, first, stop]) => place[axis] >= first && place[axis] < stop)) continue;
      if (owner === "array") node.classList.add("inside");
      for (const [axis, first, stop] of bounds) {
        const sides = { [place.length - 1]: ["Left", "Right"], [this.rowAxis(place.length)]: ["Top", "Bottom"] }[axis] ?? [];
        for (const side of sides.filter((_, end) => place[axis] === [first, stop - 1][end])) {
          node.style[`border${side}`] = `var(--${owner}-edge)`;
          this.meanings.add(owner);
        }
      }
    }
  }

  // The whole array in outline, and where on it the message lies.
  map(placed) {
    const { edges } = this.step;
    const bounds = edges.array ?? edges.surface;
    if (bounds.length < 2) return [];
    const spans = [this.rowAxis(bounds.length), bounds.length - 1].map((axis) => {
      const along = placed.map(({ place }) => place[axis]);
      const [first, stop, size] = [along.reduce((a, b) => Math.min(a, b)), along.reduce((a, b) => Math.max(a, b)) + 1, bounds[axis][2]];
      const start = Math.min(first, 0);
      return { start, length: Math.max(stop, size) - start, whole: [0, size], own: [first, stop] };
    });
    const longest = Math.max(...spans.map(({ length }) => length));
    const [height, width] = spans.map(({ length }) => Math.max(24, (96 * length) / longest));
    const box = (className, part) => {
      const [[top, down], [left, across]] = spans.map(({ start, length, [part]: [first, stop] }, axis) =>
        [first - start, stop - first].map((each) => (each / length) * [height, width][axis]));
      return make("div", { className, style: `top:${top}px;left:${left}px;height:${down}px;width:${across}px` });
    };
    const title = `Where the message lies on ${edges.array ? this.step.array.name : "the surface"}`;
    return [make("div", { className: "map", title, style: `height:${height}px;width:${width}px` }, box("whole", "whole"), box("own", "own"))];
  }

  gather(links, placeOf) {
    const cells = new Map();
    for (const link of links) {
      const place = placeOf(link);
      if (!cells.has(place.join())) cells.set(place.join(), { place, links: [] });
      cells.get(place.join()).links.push(link);
    }
    return cells;
  }

  // Only the rows and columns given are shown. A heading is marked where some were left out before it.
  table(cells, rows, columns, rowName, label, decorate = () => {}) {
    const heading = (text, isAfterGap) => make("th", { className: isAfterGap ? "gap" : "" }, String(text));
    const isApart = (row, before) => before && row.reduce((sum, each, axis) => sum + Math.abs(each - before[axis]), 0) > 1;
    const head = columns.map((each, at) => heading(each, at && each > columns[at - 1] + 1));
    const table = make("table", {}, make("tr", {}, heading(""), ...head));
    rows.forEach((row, at) => {
      const nodes = columns.map((column) => {
        const links = cells.get([...row, column].join())?.links;
        const node = links ? this.cell(links, label) : make("th", { className: "blank" });
        decorate(node, [...row, column]);
        return node;
      });
      table.append(make("tr", {}, heading(rowName(row), isApart(row, rows[at - 1])), ...nodes));
    });
    return make("div", { className: "scroll" }, table);
  }
}
