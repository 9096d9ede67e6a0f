// The explorer: steps through one work-group's messages. explorer.py says what `run` and a group's steps hold.
// Users' text enters the page only as text nodes.
const SOURCE_CONTEXT = 4;
const [UNMOVED, OUTSIDE] = [-1, -2];

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function halfToNumber(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14);
}

function decode(base64, dtype) {
  const { buffer } = Uint8Array.from(atob(base64), (each) => each.charCodeAt(0));
  if (dtype === "fp16") return Array.from(new Uint16Array(buffer), halfToNumber);
  if (dtype === "bf16") return [...new Float32Array(Uint32Array.from(new Uint16Array(buffer), (bits) => bits << 16).buffer)];
  const types = {
    bool: Uint8Array, int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
    uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
    tf32: Float32Array, fp32: Float32Array, fp64: Float64Array,
  };
  return [...new types[dtype](buffer)];
}

function brief(value) {
  if (value === undefined) return "";
  if (typeof value === "bigint" || (Number.isInteger(value) && Math.abs(value) < 2 ** 32)) return String(value);
  return Math.abs(value) >= 0.01 && Math.abs(value) < 1000 ? value.toFixed(2) : value.toExponential(0);
}

function indexOf(element, shape) {
  const index = [];
  for (const size of [...shape].reverse()) {
    index.unshift(element % size);
    element = Math.floor(element / size);
  }
  return index;
}

class Explorer {
  // `fetchGroup(id)` gives the group's steps, or a promise of them.
  constructor(host, style, run, fetchGroup) {
    Object.assign(this, { run, fetchGroup, steps: [], shown: [], at: 0 });
    const options = run.groups.map((id) => make("option", {}, String(id)));
    this.group = make("select", { name: "group", onchange: () => this.loadGroup() }, ...options);
    this.thread = make("select", { name: "thread", onchange: () => this.pickThread() });
    this.back = make("button", { name: "back", onclick: () => this.go(this.at - 1) }, "\u25c0 back");
    this.forward = make("button", { name: "forward", onclick: () => this.go(this.at + 1) }, "forward \u25b6");
    this.slider = make("input", { type: "range", ariaLabel: "message", oninput: () => this.go(+this.slider.value) });
    for (const name of ["position", "remark", "message", "place", "source", "answer", "grids"]) {
      const isFaint = name === "remark" || name === "place";
      this[name] = make(name === "message" ? "p" : "div", { className: isFaint ? `${name} faint` : name });
    }
    const controls = [make("label", {}, "work-group ", this.group), make("label", {}, "thread ", this.thread)];
    const section = make(
      "section", { tabIndex: 0, onkeydown: (event) => this.press(event) },
      make("h3", {}, "Step through the messages"),
      make("nav", {}, ...controls, this.back, this.forward, this.slider, this.position),
      this.remark, this.message, this.place, this.source, make("p", {}), this.answer, this.grids,
    );
    host.attachShadow({ mode: "open" }).append(make("style", {}, style), section);
    this.group.value = run.first;
    this.loadGroup();
  }

  async loadGroup() {
    const id = this.group.value;
    const { steps, remark } = await this.fetchGroup(+id);
    if (id !== this.group.value) return;
    const threads = [...new Set(steps.map((step) => step.thread))].sort((a, b) => a - b).map(String);
    const kept = [...threads, "all"].includes(this.thread.value) ? this.thread.value : threads[0];
    this.thread.replaceChildren(...[...threads, "all"].map((each) => make("option", {}, each)));
    this.thread.value = kept;
    this.remark.textContent = `${this.run.remark} ${remark}`;
    this.steps = steps;
    this.pickThread();
  }

  pickThread(step) {
    this.shown = this.steps.filter((each) => [String(each.thread), "all"].includes(this.thread.value));
    this.slider.max = this.shown.length - 1;
    this.go(this.shown.indexOf(step));
  }

  press(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!move || event.target.matches("select, input")) return;
    event.preventDefault();
    event.stopPropagation();
    this.go(this.at + move);
  }

  go(at) {
    this.at = this.slider.value = Math.max(0, Math.min(at, this.shown.length - 1));
    const step = this.shown[this.at];
    this.back.disabled = this.at === 0;
    this.forward.disabled = this.at === this.shown.length - 1;
    this.position.textContent = `message ${this.at + 1} of ${this.shown.length}`;
    this.message.textContent = step.text;
    this.place.textContent = `${this.where(step)}, thread ${step.thread}`;
    this.answer.replaceChildren(make("p", { className: "faint" }, "Click an element to learn who wrote it."));
    this.showSource(step);
    this.showData(step);
  }

  where(step) {
    return `${this.run.files[step.file].name}:${step.line}`;
  }

  showSource(step) {
    this.source.replaceChildren();
    for (let line = step.line - SOURCE_CONTEXT; line <= step.line + SOURCE_CONTEXT; line++) {
      const [isMarked, text] = [line === step.line, this.run.files[step.file].lines[line]];
      const number = `${isMarked ? ">" : " "}${String(text === undefined && !isMarked ? "" : line).padStart(5)}  `;
      this.source.append(make("div", { className: isMarked ? "marked" : "" }, number, text ?? ""));
    }
  }

  showData(step) {
    const buffer = this.run.buffers[step.buffer];
    const [elements, values] = [unpack(step.elements), decode(step.data, step.dtype)];
    const partners = elements.map(() => []);
    const cell = (register) => {
      const className = { [UNMOVED]: "unmoved", [OUTSIDE]: "outside" }[elements[register]] ?? "moved";
      const light = (isOn) => () => partners[register].forEach((each) => each.classList.toggle("lit", isOn));
      const onclick = () => this.explain(step, register, elements[register], values[register], partners[register]);
      const node = make("td", { className, onclick, onmouseenter: light(true), onmouseleave: light(false) });
      node.append(brief(values[register]));
      Object.assign(node.dataset, { register, element: elements[register] });
      partners[register].push(node);
      return node;
    };

    const perRegister = this.run.registerBytes / step.itemsize;
    const registers = elements.map((_, at) => [Math.floor(at / perRegister), at % perRegister, at]);
    const width = buffer.shape.length > 1 ? buffer.shape.at(-1) : perRegister;
    const memory = elements.flatMap((each, at) => (each < 0 ? [] : [[Math.floor(each / width), each % width, at]]));
    const rowName = (row) => (buffer.shape.length > 1 ? indexOf(row, buffer.shape.slice(0, -1)).join() : row * width);
    const panels = [
      this.grid("registers", step.stores ? "Registers sent" : "Registers received", registers, (row) => `r${row}`, cell),
      this.grid("memory", `${buffer.name}: ${buffer.dtype}[${buffer.shape.join(", ")}]`, memory, rowName, cell),
    ];
    const key = (code, className, text) => (elements.includes(code) ? [make("span", { className }), text] : []);
    panels[0].append(make(
      "p", {},
      ...key(UNMOVED, "key unmoved", "clipped, masked or padding"), ...key(OUTSIDE, "key outside", "outside the array"),
    ));
    this.grids.className = step.stores ? "grids stores" : "grids";
    this.grids.replaceChildren(...(elements.length ? panels : ["This message moves no registers."]));
  }

  // A table of the rows and columns in which there is something, from entries of [row, column, register].
  grid(className, title, entries, rowName, cell) {
    const [rows, columns] = [0, 1].map((axis) => [...new Set(entries.map((each) => each[axis]))].sort((a, b) => a - b));
    const registers = new Map(entries.map(([row, column, register]) => [`${row},${column}`, register]));
    const table = make("table", {}, make("tr", {}, make("th", {}), ...columns.map((each) => make("th", {}, each))));
    for (const row of rows) {
      const cells = columns.map((column) => registers.get(`${row},${column}`));
      const nodes = cells.map((register) => (register === undefined ? make("th", {}) : cell(register)));
      table.append(make("tr", {}, make("th", {}, rowName(row)), ...nodes));
    }
    const body = entries.length ? make("div", { className: "scroll" }, table) : "No element is reached.";
    return make("div", { className }, make("h4", {}, title), body);
  }

  explain(step, register, element, value, cells) {
    for (const each of this.grids.querySelectorAll(".picked")) each.classList.remove("picked");
    for (const each of cells) each.classList.add("picked");
    const say = (...parts) => this.answer.append(make("p", {}, ...parts));
    this.answer.replaceChildren();
    if (element === UNMOVED) return say(`reg[${register}] is clipped, masked off or padding: it touches no memory.`);
    if (element === OUTSIDE) return say(`reg[${register}] has an address outside the array, and was dropped.`);
    const buffer = this.run.buffers[step.buffer];
    const name = `${buffer.name}[${indexOf(element, buffer.shape).join(", ")}]`;
    say(make("b", {}, name), ` ${step.stores ? "\u2190" : "\u2192"} reg[${register}] = ${value}`);

    const earlier = this.steps.slice(0, this.steps.indexOf(step)).findLast(
      (each) => each.stores && each.buffer === step.buffer && unpack(each.elements).includes(element),
    );
    if (earlier) {
      const onclick = () => {
        if (this.thread.value !== "all") this.thread.value = earlier.thread;
        this.pickThread(earlier);
      };
      const who = `thread ${earlier.thread} of this group, at ${this.where(earlier)}`;
      say(`Before this message it was written by ${who}. `, make("button", { name: "jump", onclick }, "go there"));
    } else if (buffer.isShared) {
      say(`No thread had written it before this message${step.stores ? "" : ", so it is undefined"}.`);
    }
    if (buffer.isShared) return;
    if (!step.writers) return say("Its last writer in the run is not known: the checks were off, or the run too large.");
    const [group, thread, line] = step.writers.map((packed) => unpack(packed)[register]);
    if (thread < 0) say("Nothing in this run wrote it: it came with the array.");
    else say(`Its last writer in the run is thread ${thread} of group ${group}, at line ${line}.`);
  }
}
