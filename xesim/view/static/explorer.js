// The explorer: steps through a work-group's messages. explorer.py says what `run` and the answers hold.
const HOW_TO_CHOOSE = "run.draw(groups=[...], threads=[...], max_bytes=...).save_html(path) chooses what a file holds.";

class Explorer {
  // `answers` has what is known already, by question. `ask(question)` promises more, unless this is a saved file.
  constructor(host, style, run, answers, ask) {
    Object.assign(this, { run, answers, ask, outlines: new Map(), turn: 0, searches: 0 });
    const { start: [group, thread, at] } = run;
    this.where = { group, thread, at };
    this.build(host, style);
    this.onFinding = (event) => {
      if (event.detail.token !== run.token) return;
      event.preventDefault();
      this.openSide(event.detail.number, event.detail.side);
      this.section.focus({ preventScroll: true });
      this.nav.scrollIntoView();
    };
    document.addEventListener("xesim-finding", this.onFinding);
    this.show(this.where, { finding: this.findingsAt(this.where)[0] });
  }

  close() {
    document.removeEventListener("xesim-finding", this.onFinding);
  }

  build(host, style) {
    const options = this.run.groups.map((id) => make("option", {}, String(id)));
    this.group = make("select", { name: "group", onchange: () => this.pickGroup() }, ...options);
    this.thread = make("select", { name: "thread", onchange: () => this.pickThread() });
    this.back = make("button", { name: "back", onclick: () => this.move(-1) }, "\u25c0 back");
    this.forward = make("button", { name: "forward", onclick: () => this.move(1) }, "forward \u25b6");
    this.slider = make("input", { type: "range", ariaLabel: "message", oninput: () => this.go(+this.slider.value) });
    const example = listed(this.run.buffers)[0];
    this.element = make("input", { name: "element", type: "text", placeholder: elementName(example, example.shape.map(() => 0)) });
    this.element.onkeydown = (event) => {
      if (event.key === "Enter") this.find();
    };
    for (const name of ["findings", "position", "remark", "hits", "status", "blame", "message", "place", "source", "answer", "grids"]) {
      const isFaint = name === "remark" || name === "place";
      this[name] = make(name === "message" ? "p" : "div", { className: isFaint ? `${name} faint` : name });
    }
    this.status.role = "status";
    const choices = [make("label", {}, "work-group ", this.group), make("label", {}, "thread ", this.thread)];
    this.nav = make("nav", {}, ...choices, this.back, this.forward, this.slider, this.position);
    const search = make("button", { name: "find", onclick: () => this.find() }, "find");
    this.shown = make("div", {}, this.blame, this.message, this.place, this.source, this.answer, this.grids);
    this.section = make(
      "section", { tabIndex: 0, onkeydown: (event) => this.press(event) },
      make("h3", {}, "Step through the messages"), this.findings, this.nav,
      make("nav", {}, make("label", {}, "messages that touch ", this.element), search),
      this.hits, this.remark, make("div", { className: "stage" }, this.status, this.shown),
    );
    this.root = host.attachShadow({ mode: "open" });
    this.root.append(make("style", {}, style), this.section);
    this.run.findings.forEach((finding, number) => {
      const buttons = finding.sides.map((side, at) =>
        make("button", { name: "finding", onclick: () => this.openSide(number, at) }, side.label));
      const none = make("span", { className: "faint" }, "No traced message leads to it.");
      this.findings.append(make("p", {}, make("b", {}, finding.heading), ...(buttons.length ? buttons : [none])));
    });
  }

  // The answer to a question, or undefined if a saved file lacks it.
  async lookUp(...question) {
    const key = question.join(" ");
    if (!(key in this.answers) && this.ask) {
      this.answers[key] = this.ask(question);
      this.answers[key].then((answer) => (this.answers[key] = answer), () => delete this.answers[key]);
    }
    return this.answers[key];
  }

  isReady(...question) {
    const answer = this.answers[question.join(" ")];
    return !this.ask || (answer !== undefined && !(answer instanceof Promise));
  }

  // Each message of a group in order, as its thread and its place in that thread.
  async outline(group) {
    if (!this.outlines.has(group)) {
      const answer = await this.lookUp("outline", group);
      if (!answer) return undefined;
      const counts = new Map();
      const all = unpack(answer.senders).map((thread) => {
        counts.set(thread, (counts.get(thread) ?? 0) + 1);
        return { thread, at: counts.get(thread) - 1 };
      });
      this.outlines.set(group, { all, counts: new Map([...counts].sort(([a], [b]) => a - b)) });
    }
    return this.outlines.get(group);
  }

  // How many of a thread's messages can be shown.
  heldCount(group, thread, count) {
    let held = 0;
    for (let at = 0; at < count; at += this.run.pageSteps) {
      if (this.ask || `page ${group} ${thread} ${at / this.run.pageSteps}` in this.answers) held += Math.min(this.run.pageSteps, count - at);
    }
    return held;
  }

  // Goes to a message. Without a thread, it goes to the first that the group has. Only the latest call takes effect.
  async show({ group, thread, at }, { finding, element } = {}) {
    const turn = ++this.turn;
    if (![...this.group.options].some((each) => +each.value === group) && this.ask) this.group.append(make("option", {}, String(group)));
    try {
      if (!this.isReady("outline", group)) this.wait(`work-group ${group}`, { isNewGroup: true });
      this.group.value = group;
      const outline = await this.outline(group);
      if (turn !== this.turn) return;
      if (!outline) {
        this.group.value = this.where.group;
        return this.blank(`This file does not hold work-group ${group}. run.draw(groups=[${group}]).save_html(path) saves it.`);
      }
      if (!outline.counts.has(thread)) {
        const threads = [...outline.counts];
        [thread] = this.isAll ? [outline.all[0].thread] : threads.find(([id, count]) => this.heldCount(group, id, count)) ?? threads[0];
      }
      this.arrive({ group, thread, at }, outline);
      const question = ["page", group, thread, Math.floor(at / this.run.pageSteps)];
      if (!this.isReady(...question)) this.wait(`thread ${thread} of work-group ${group}`);
      const page = await this.lookUp(...question);
      if (turn !== this.turn) return;
      if (page) return this.draw(new Step(this.run, page, at % this.run.pageSteps), finding, element);
      this.blank(`This file does not hold this message. run.draw(groups=[${group}], threads=[${thread}]).save_html(path) saves this thread alone, and max_bytes= makes room for more.`);
    } catch (error) {
      if (turn === this.turn) this.blank(`This message could not be shown: ${error.message}`);
    }
  }

  wait(what, { isNewGroup } = {}) {
    if (isNewGroup) [this.sequence, this.position.textContent] = [null, ""];
    this.blank(`Loading ${what}\u2026 The kernel sends it when no cell is running. After a restart, run this cell again.`);
    this.section.ariaBusy = "true";
  }

  // Shows a sentence in place of a message, so that an old message is never taken for the one that was asked for.
  blank(text) {
    this.keepFocus(() => {
      this.shown.parentNode.style.minHeight = `${this.shown.parentNode.offsetHeight}px`;
      for (const each of this.shown.children) each.replaceChildren();
      [this.status.textContent, this.shown.hidden, this.section.ariaBusy] = [text, true, "false"];
    });
  }

  // The arrow keys work only while the focus is in the explorer, and a button loses it when it is disabled or removed.
  keepFocus(change) {
    const focused = this.root.activeElement;
    change();
    if (focused && (focused.disabled || !focused.isConnected)) this.section.focus({ preventScroll: true });
  }

  // Sets the controls to a message.
  arrive(where, outline) {
    const { group, thread, at } = (this.where = where);
    if (this.listed !== outline) this.listThreads(group, (this.listed = outline));
    this.thread.value = this.isAll ? "all" : thread;
    this.sequence = this.isAll ? outline.all : outline.all.filter((each) => each.thread === thread);
    this.at = this.isAll ? this.sequence.findIndex((each) => each.thread === thread && each.at === at) : at;
    this.slider.max = this.sequence.length - 1;
    this.slider.value = this.at;
    this.position.textContent = `message ${this.at + 1} of ${this.sequence.length}`;
    this.keepFocus(() => {
      this.back.disabled = this.at === 0;
      this.forward.disabled = this.at === this.sequence.length - 1;
    });
  }

  listThreads(group, { all, counts }) {
    let held = 0;
    const options = [...counts].map(([thread, count]) => {
      const own = this.heldCount(group, thread, count);
      held += own;
      return make("option", { value: thread }, `${thread}${own === count ? "" : own ? " (in part)" : " (not saved)"}`);
    });
    this.thread.replaceChildren(...options, make("option", {}, "all"));
    const { groups, groupCount, isCut } = this.run;
    const count = (number) => number.toLocaleString("en");
    const lacks = [
      ...(groups.length < groupCount ? [`${count(groups.length)} of ${count(groupCount)} work-groups`] : []),
      ...(held < all.length ? [`${count(held)} of this group's ${count(all.length)} messages`] : []),
    ].join(", and ");
    const remarks = [lacks && (this.ask ? `This lists ${lacks}. run.draw(groups=[...]) lists others.` : `This file holds ${lacks}. ${HOW_TO_CHOOSE}`)];
    if (isCut) remarks.push("The trace outgrew its limit, and lacks the later messages.");
    this.remark.textContent = remarks.join(" ");
  }

  pickGroup() {
    this.show({ group: +this.group.value, thread: this.isAll ? undefined : this.where.thread, at: 0 });
  }

  pickThread() {
    this.isAll = this.thread.value === "all";
    const group = +this.group.value;
    this.show(this.isAll && group === this.where.group ? this.where : { group, thread: +this.thread.value, at: 0 });
  }

  press(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.target.matches("input")) return event.stopPropagation();
    if (!by || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    this.move(by);
  }

  move(by) {
    this.go(this.at + by);
  }

  go(at) {
    if (!this.sequence?.[at]) return;
    this.at = at;
    this.show({ group: this.where.group, ...this.sequence[at] });
  }

  findingsAt({ group, thread, at }) {
    return this.run.findings.filter(({ sides }) => sides.some((each) => each.group === group && each.thread === thread && each.at === at));
  }

  openSide(number, side) {
    const finding = this.run.findings[number];
    this.show(finding.sides[side], { finding });
  }

  draw(step, finding, element) {
    const { thread } = this.where;
    const site = this.run.sites[step.site];
    const findings = this.findingsAt(this.where);
    const named = ({ buffers, index, extent }) => (index && buffers.includes(step.buffer) ? step.linksAt(index, extent) : []);
    const grids = new Grids(step, findings.flatMap(named), (link) => this.explain(step, grids, link));
    this.keepFocus(() => {
      [this.status.textContent, this.shown.hidden, this.section.ariaBusy] = ["", false, "false"];
      this.shown.parentNode.style.minHeight = "";
      this.blame.replaceChildren(...findings.map(({ heading, message, sides }) => {
        const isAtFault = sides.some((each) => each.thread === thread && each.at === this.where.at && each.isAtFault);
        const lead = isAtFault ? "" : `This is the last message that thread ${thread} sent before `;
        return make("p", {}, lead, make("b", {}, heading), `: ${message}`);
      }));
      this.message.textContent = step.text;
      const part = step.tile ? `; message ${step.tile[0] + 1} of the ${step.tile[1]} of this tile_${step.sends ? "store" : "load"}` : "";
      const who = step.who ?? `thread ${thread} of group ${this.where.group}`;
      this.place.textContent = [`${site.place}, ${who}${part}`, ...(step.calls ?? [])].join("; ");
      this.source.replaceChildren(...site.lines.map(([line, text]) =>
        make("div", { className: line === site.line ? "marked" : "" }, `${line === site.line ? ">" : " "}${String(line).padStart(5)}  `, text)));
      this.answer.replaceChildren(make("p", { className: "faint" }, "Click an element to learn where it lies and who wrote it."));
      this.grids.className = step.sends ? "grids stores" : "grids";
      this.grids.replaceChildren(...grids.nodes);
    });
    const [link] = element ? step.linksAt(element) : finding ? named(finding) : [];
    if (link) this.explain(step, grids, link);
  }

  explain(step, grids, link) {
    const say = (...parts) => this.answer.append(make("p", {}, ...parts));
    const [first, ...others] = link.fate === "moved" ? whatMoved(step, link) : whyDropped(step, link);
    this.answer.replaceChildren();
    say(make("b", {}, first));
    others.forEach((each) => say(each));
    grids.pick(link);
    if (link.fate !== "moved") return;
    const { earlier } = link;
    if (earlier) {
      const onclick = () => this.show({ group: this.where.group, ...earlier }, { element: link.index });
      const who = `thread ${earlier.thread} of this group, at ${this.run.sites[earlier.site].place}`;
      say(`Before this message it was written by ${who}. `, make("button", { name: "jump", onclick }, "go there"));
    } else if (step.array.isShared) {
      say(`No thread had written it before this message${step.action === "store" ? "" : ", so it was undefined"}.`);
    }
    if (!step.array.isShared) say(lastWriter(step, link));
  }

  // Lists the messages that touch the element that was typed, and goes to the first.
  async find() {
    const search = ++this.searches;
    const say = (...parts) => search === this.searches && this.hits.replaceChildren(...parts);
    try {
      const { array, buffers, index } = parseElement(this.element.value, this.run.buffers);
      const group = array.isShared ? this.where.group : null;
      const name = elementName(array, index) + (array.isShared ? ` of work-group ${group}` : "");
      say(`Searching for ${name}\u2026`);
      const { hits, count, isPartial } = await (this.ask ? this.ask(["find", buffers, index, group]) : this.findInFile(buffers, index, group));
      const buttons = hits.map((hit) =>
        make("button", { name: "hit", onclick: () => this.show(hit, { element: index }) },
          `${hit.action} at ${this.run.sites[hit.site].place}, thread ${hit.thread} of group ${hit.group}`));
      const summary = `${count === 1 ? "1 message touches" : count ? `${count.toLocaleString("en")} messages touch` : "No message touches"} ${name}`;
      const scope = isPartial ? " among those that this file holds" : this.run.isCut ? " before the trace was cut" : "";
      say(make("p", {}, `${summary}${scope}.${count > hits.length ? ` These are the first ${hits.length}.` : ""}`), ...buttons);
      if (hits.length && search === this.searches) this.show(hits[0], { element: index });
    } catch (error) {
      say(make("p", {}, error.message));
    }
  }

  async findInFile(buffers, index, onlyGroup) {
    const hits = [];
    let isPartial = onlyGroup === null && this.run.groups.length < this.run.groupCount;
    for (const group of onlyGroup === null ? this.run.groups : [onlyGroup]) {
      for (const { thread, at } of (await this.outline(group)).all) {
        const page = this.answers[`page ${group} ${thread} ${Math.floor(at / this.run.pageSteps)}`];
        isPartial ||= !page;
        const buffer = page?.steps[at % this.run.pageSteps].buffer;
        isPartial ||= onlyGroup !== null && this.run.buffers[buffer]?.hasMembers; // it spans several arrays of SLM
        if (!buffers.includes(buffer)) continue;
        const step = new Step(this.run, page, at % this.run.pageSteps);
        if (step.linksAt(index).length) hits.push({ group, thread, at, site: step.site, action: step.action });
      }
    }
    return { hits: hits.slice(0, this.run.mostHits), count: hits.length, isPartial };
  }
}
