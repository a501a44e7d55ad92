// Lanes of bars along one axis. Users' text reaches the page only as text nodes and attributes.

const byId = (id) => document.getElementById(id);
const counted = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

// The first of `steps` that divides `range` into at most `most` parts.
const stepFor = (range, most, steps) => steps.find((step) => range / step <= most) ?? range;
const ROUND = Array.from({ length: 48 }, (_, n) => [1, 2, 5][n % 3] * 10 ** Math.floor(n / 3));

// An axis is {length, steps, format}. A lane is {label, picture, bars, cuts, marks, end}, and a
// bar is {start, end, colour, tip, text}. `pick(lane, position)` hears clicks; the ruler is no lane.
class Timeline {
  constructor(parent, pick) {
    this.pick = pick;
    this.sheet = html("div", { class: "sheet" });
    this.view = html("div", { class: "timeline" }, this.sheet);
    this.zoom = html("input", { type: "range", max: 7, step: 0.25, value: 0 });
    this.zoom.oninput = () => this.rescale();
    this.scale = this.track(null);
    this.playhead = html("div", { class: "playhead", hidden: "" });
    parent.append(this.view);
  }

  show(axis, lanes) {
    this.axis = axis;
    this.mostCuts = lanes.reduce((most, lane) => Math.max(most, lane.cuts?.length ?? 0), 1);
    const corner = html("label", { class: "label hint" }, "Zoom", this.zoom);
    const ruler = html("div", { class: "lane ruler" }, corner);
    this.rows = lanes.map((lane) => this.row(lane));
    this.sheet.replaceChildren(fill(ruler, {}, this.scale), this.playhead);
    fill(this.sheet, {}, this.rows);
    this.rescale();
  }

  moveTo(position) {
    this.position = position;
    this.playhead.hidden = false;
    const share = Math.min(position / this.axis.length, 1);
    this.playhead.style.left = `calc(var(--label) + (100% - var(--label) - 2px) * ${share})`;
  }

  percent(position) {
    return `${(100 * position) / this.axis.length}%`;
  }

  track(lane) {
    const track = svg("svg", { class: "track" });
    track.onclick = (event) => {
      const { left, width } = track.getBoundingClientRect();
      this.pick(lane, ((event.clientX - left) / width) * this.axis.length);
    };
    return track;
  }

  row(lane) {
    const track = this.track(lane);
    if (lane.cuts?.length) {
      const box = { viewBox: `0 0 ${this.axis.length} 1`, preserveAspectRatio: "none" };
      const d = lane.cuts.map((cut) => `M${cut} 0v1`).join("");
      track.append(svg("svg", box, svg("path", { class: "cuts", d })));
    }
    if (lane.end < this.axis.length) {
      const x = this.percent(lane.end);
      track.append(svg("rect", { class: "past-end", x, width: "100%", height: "100%" }));
    }
    for (const { start, end, colour, tip, text } of lane.bars) {
      const place = { x: this.percent(start), width: this.percent(end - start), y: 5, height: 16 };
      const style = `--colour:${colour}`;
      track.append(svg("rect", { class: "bar", style, ...place }, svg("title", {}, tip)));
      if (text && end - start > (this.axis.length * (text.length + 1)) / 110) {
        track.append(svg("text", { class: "id", x: this.percent((start + end) / 2), y: 17 }, text));
      }
    }
    for (const mark of lane.marks ?? []) {
      track.append(svg("text", { class: "mark", x: this.percent(mark), y: 7 }, "▾"));
    }
    const picture = lane.picture ? [html("img", { src: lane.picture, alt: "" })] : [];
    const name = html("span", {}, html("bdi", {}, lane.label));
    const label = html("div", { class: "label", title: lane.label }, picture, name);
    return html("div", { class: "lane" }, label, track);
  }

  rescale() {
    const { length, steps, format } = this.axis;
    const { view, sheet, scale } = this;
    const middle = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
    sheet.style.width = `${100 * 2 ** this.zoom.value}%`;
    const centre = this.position ? this.playhead.offsetLeft : middle * view.scrollWidth;
    view.scrollLeft = centre - view.clientWidth / 2;
    const { width } = scale.getBoundingClientRect();
    // The closer the cuts, the fainter, so that they never drown the bars.
    sheet.style.setProperty("--cuts", Math.min(0.45, width / this.mostCuts / 30));
    const step = stepFor(length, Math.max(width / 80, 1), steps);
    scale.replaceChildren();
    for (let n = 0; n * step < length * (1 - 40 / Math.max(width, 80)); n++) {
      const x = this.percent(n * step);
      scale.append(svg("line", { x1: x, x2: x, y1: 6, y2: 26 }));
      scale.append(svg("text", { x, dx: 4, y: 17 }, format(n * step)));
    }
  }
}
