// What the explorer says of one register and its element, and how it reads an element's name.
function elementName(array, index) {
  return `${array.name}[${index.join(", ")}]`;
}

function registerName(step, link) {
  if (link.inTile < 0) return `element ${link.register} of the message`;
  return `reg[${link.inTile}]${link.workItem ? ` (${link.workItem})` : ""}`;
}

function byteRange(first, stop) {
  return stop - first === 1 ? `byte ${first}` : `bytes ${first}-${stop - 1}`;
}

// Which edges a place lies beyond, as clauses.
function edgesCrossed(step, place) {
  const { array, surface } = step.edges;
  return (surface ?? array).flatMap(([axis, first, stop]) => {
    const at = place[axis];
    if (at >= first && at < stop) return [];
    const isEnd = at >= stop;
    const owner = array && (isEnd ? stop === array[axis][2] : first === 0) ? step.array.name : "the surface";
    const noun = place.length === 1 ? "element" : (["column", "row"][place.length - 1 - axis] ?? `index on axis ${axis}`);
    if (first >= stop) return [`${owner} has no ${noun}`];
    return [`${noun} ${at} is ${isEnd ? "past the last" : "before the first"} ${noun} of ${owner}, which is ${isEnd ? stop - 1 : first}`];
  });
}

function placeName(step, { place }) {
  if (step.surface) return `row ${place[0]}, column ${place[1]} of a surface in ${step.array.name}`;
  return elementName(step.array, place) + (place.length > 1 ? ` (row ${place.at(-2)}, column ${place.at(-1)})` : "");
}

// The sentences for a register that reaches no element of the array.
function whyDropped(step, link) {
  const subject = step.hasRegisters ? registerName(step, link) : "This part of the prefetch";
  if (link.fate === "padding") return [`${subject} is padding, which fills the block up to whole registers: it touches no memory.`];
  const hasSurface = step.surface || step.bounds;
  const crossed = link.place && (hasSurface || link.fate === "outside") ? edgesCrossed(step, link.place).join(", and ") : "";
  if (link.fate === "outside") {
    const where = link.index ? `is aimed at ${elementName(step.array, link.index)}, outside the array` :
      step.array.key ? `is aimed at no element of ${step.array.name}` : `is aimed at no buffer${step.sends ? " that it may write" : ""}`;
    const outcome = { load: "What it loads is undefined.", prefetch: "A prefetch there is ignored." }[step.action];
    const isNamed = crossed && !step.surface && !step.edges.surface;
    return [`${subject} ${where}${isNamed ? `: ${crossed}` : ""}.`, `Nothing clips it. ${outcome ?? "The simulator drops it, and a GPU would not."}`];
  }
  const otherwise = link.fate === "clipped" ? "the unit that it travels in crosses the surface's edge"
    : step.tile ? "the tile's bounds check turned its lane off" : step.run.isCompiled ? "its lane is not active here" : "its lane's predicate is false";
  const verb = link.fate === "clipped" ? "is clipped" : crossed ? "is clipped, by masking its lane off" : "is masked off";
  const left = step.run.isCompiled ? ", and keeps what it held" : ", and the message leaves it undefined";
  const outcome = step.action === "prefetch" || step.sends ? "" : step.isUndefined(link.register) ? left : ", and loads as zero";
  const where = link.place ? `, for ${placeName(step, link)},` : "";
  return [`${subject}${where} ${verb}: ${crossed || otherwise}.`, `It touches no memory${outcome}.`];
}

// The sentences for a register and an element that it reaches.
function whatMoved(step, link) {
  const onSurface = step.run.isCompiled && step.surface && step.isWhole(link) ? ` (row ${link.place[0]}, column ${link.place[1]})` : "";
  const name = elementName(step.array, link.index) + onSurface;
  if (!step.hasRegisters) return [`${name} is prefetched.`];
  const value = step.valueOf(link.register);
  const register = `${registerName(step, link)} ${value === undefined ? "is undefined" : `= ${exactly(value)}`}`;
  const arrow = step.sends ? "\u2190" : "\u2192";
  const found = step.action === "atomic" && step.sends ? [`The atomic found ${exactly(step.found[link.register])} there.`] : [];
  if (step.isWhole(link)) return [`${name} ${arrow} ${register}`, ...found];
  const parts = step.byRegister[link.register].map(({ skew, index, fate }) => {
    const [first, stop] = [Math.max(skew, 0), Math.min(skew + step.itemsize, step.array.itemsize)];
    const element = fate === "moved" ? elementName(step.array, index) : "what lies outside the array";
    return stop - first === step.array.itemsize ? element : `${byteRange(first, stop)} of ${element}`;
  });
  const warning = step.isMisaligned(link) ? [`It is misaligned, so ${name} and this register do not hold the same value.`] : [];
  return [`${parts.join(" and ")} ${arrow} ${register}`, ...warning, ...found];
}

function lastWriter(step, { last }) {
  if (!step.array.knowsWriters) return "Its last writer in the run is not known: the checks were off, or the run too large.";
  if (!last) return "Nothing in this run wrote it: it came with the array.";
  return `Its last writer in the run is thread ${last.thread} of group ${last.group}, at line ${last.line}.`;
}

// The arrays that the user has names for, if there are any.
function listed(known) {
  const own = Object.values(known).filter((each) => !each.isHidden);
  return own.length ? own : Object.values(known);
}

// Reads "c[3, 5]", as numpy would. `buffers` are all those in which that is the same element.
function parseElement(text, known) {
  const arrays = listed(known);
  const [, name, numbers] = text.trim().match(/^(.+?)\s*[[( ]\s*(-?\d[-\d\s,\][]*?)[\s,]*[\])]?$/) ?? [];
  const shapes = arrays.map((each) => `${each.name} (${each.shape.join(" x ")})`).join(", ");
  if (!name) throw new Error(`Type an array and an index, such as ${elementName(arrays[0], arrays[0].shape.map(() => 0))}. This run has ${shapes}.`);
  const named = Object.values(known).filter((each) => [each.name, each.key].includes(name));
  if (!named.length) throw new Error(`This run has no array called ${name}. It has ${shapes}.`);
  const given = numbers.split(/[\s,\][]+/).filter(Boolean).map(Number);
  const fits = ({ shape }) => given.length === shape.length && given.every((at, axis) => at >= -shape[axis] && at < shape[axis]);
  const array = named.find(fits);
  if (!array) throw new Error(`${elementName(named[0], given)} is not an element of ${named[0].name}, whose shape is (${named[0].shape.join(", ")}).`);
  const index = given.map((at, axis) => (at < 0 ? at + array.shape[axis] : at));
  return { array, index, buffers: named.filter(fits).flatMap((each) => each.twins) };
}
