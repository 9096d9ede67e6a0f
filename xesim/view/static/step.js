// One message, unpacked from what steps.py sends.
// A link joins a register to one element that it lies on, or would have if it were not clipped.
class Step {
  constructor(run, page, at) {
    const { columns, data, found, ...facts } = page.steps[at];
    Object.assign(this, facts, { run, array: run.buffers[facts.buffer], hasRegisters: data !== undefined });
    const numbers = {};
    for (const [name, [first, pattern]] of Object.entries(columns)) {
      numbers[name] = unpack(page.patterns[pattern]).map((each) => each + first);
    }
    [this.values, this.found] = [decode(data, this.dtype), decode(found, this.dtype)];
    this.links = numbers.register.map((register, at) => {
      const field = (name) => numbers[name]?.[at] ?? 0; // a column of zeros is left out
      const fate = run.fates[field("fate")];
      const index = field("isLost") ? null : this.array.shape.map((_, axis) => field(`index${axis}`));
      const by = (prefix, more) => (field(`${prefix}Thread`) ? { thread: field(`${prefix}Thread`) - 1, ...more } : null);
      return {
        register, fate, index,
        inTile: this.tile ? field("inTile") : register,
        lane: numbers.lane ? field("lane") - 1 : null,
        workItem: page.workItems?.[field("lane") - 1],
        skew: field("skew"),
        place: this.surface ? (fate === "padding" ? null : [field("row"), field("column")]) : index,
        earlier: by("earlier", { at: field("earlierAt"), site: field("earlierSite") }),
        last: by("last", { group: field("lastGroup"), line: field("lastLine") }),
      };
    });
    this.byRegister = [];
    for (const link of this.links) (this.byRegister[link.register] ??= []).push(link);
  }

  // The [axis, first, stop] of the array's edges and of the surface's, in the terms of the links' places.
  get edges() {
    if (this.surface) return { surface: this.surface.map((size, axis) => [axis, 0, size]) };
    const array = this.array.shape.map((size, axis) => [axis, 0, size]);
    const isSame = ([axis, first, stop]) => first === 0 && stop === this.array.shape[axis];
    return this.bounds && !this.bounds.every(isSame) ? { array, surface: this.bounds } : { array };
  }

  // Whether the register and the element are the same bytes.
  isWhole(link) {
    return link.skew === 0 && this.itemsize === this.array.itemsize;
  }

  isMisaligned(link) {
    return link.skew % Math.min(this.itemsize, this.array.itemsize) !== 0;
  }

  // Whether a load left nothing in the register that a kernel may rely on.
  isUndefined(register) {
    const isUnwritten = (link) => link.fate === "moved" && this.array.isShared && !link.earlier;
    const isLost = (link) => link.fate === "outside" || (link.fate === "masked" && !this.tile) || isUnwritten(link);
    return !this.sends && this.byRegister[register].some(isLost);
  }

  // What a register holds, or undefined. A tile's load puts zero where it masks a lane off.
  valueOf(register) {
    if (!this.hasRegisters || this.isUndefined(register)) return undefined;
    return !this.sends && this.byRegister[register][0].fate === "masked" ? 0 : this.values[register];
  }

  linksAt(index, extent) {
    const isWithin = (at, axis) => at >= index[axis] && at < index[axis] + (extent?.[axis] ?? 1);
    return this.links.filter((link) => ["moved", "outside"].includes(link.fate) && link.index?.every(isWithin));
  }
}
