// True against given ids, the switches, and the curve. The axis is in frames.

const { evaluation } = data;
const frameAxis = { length: evaluation.length, steps: ROUND, format: (n) => n.toLocaleString("en") };
const identities = new Timeline(byId("identities"), (_, frame) => goTo(Math.floor(frame)));

function goTo(frame) {
  identities.moveTo(frame);
  const { times } = evaluation;
  if (times) seek(videos[0], times[Math.min(Math.max(frame, 1), times.length) - 1] + 0.002);
}

function drawIdentities() {
  const marks = new Map(evaluation.people.map(([person]) => [person, []]));
  for (const [frame, person] of evaluation.switches) marks.get(person).push(frame);
  const shown = evaluation.people.map(([person, stretches]) => ({
    label: `True person ${person}`,
    marks: marks.get(person),
    bars: stretches.map(([start, end, id]) => ({
      start,
      end,
      colour: id === null ? "var(--miss)" : evaluation.colours[id],
      text: id?.toString(),
      tip: `${id === null ? "Missed" : `Id ${id}`}, frames ${start} to ${end - 1}`,
    })),
  }));
  identities.show(frameAxis, shown);
}

function listSwitches() {
  const chip = (id) =>
    html("span", { class: "chip", style: `--colour:${evaluation.colours[id]}` }, id);
  const rows = evaluation.switches.map(([frame, person, from, to, returned]) => {
    const link = html("button", {}, frame);
    link.onclick = () => goTo(frame);
    const note = html("span", { class: "hint" }, returned ? "after an absence" : "");
    const cells = [link, person, [chip(from), " → ", chip(to)], note];
    return html("tr", {}, cells.map((cell) => html("td", {}, cell)));
  });
  fill(byId("switches").tBodies[0], {}, rows);
  byId("switches").hidden = !rows.length;
  byId("switch-count").textContent = rows.length ? rows.length.toLocaleString("en") : "None";
}

function drawCurve() {
  const { points } = evaluation.curve;
  const chart = byId("curve");
  const { width, height } = chart.getBoundingClientRect();
  // The curve lies under the lanes, frame for frame.
  const left = parseFloat(getComputedStyle(chart).getPropertyValue("--label"));
  // A few early false positives can put MOTA far below zero, which would flatten the rest.
  const lowest = Math.min(95, Math.max(Math.min(...points.map(([, value]) => value)), -100));
  const step = stepFor(100 - lowest, 5, ROUND);
  const floor = Math.floor(lowest / step) * step;
  const x = (frame) => left + ((width - left) * frame) / evaluation.length;
  const y = (value) => 6 + ((height - 28) * (100 - Math.max(value, floor))) / (100 - floor);
  chart.replaceChildren();
  for (let value = floor; value <= 100; value += step) {
    chart.append(svg("line", { x1: left, x2: width, y1: y(value), y2: y(value) }));
    chart.append(svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, value));
  }
  const frames = stepFor(evaluation.length, (width - left) / 80, ROUND);
  for (let frame = 0; x(frame) < width - 40; frame += frames) {
    const text = frame ? frameAxis.format(frame) : "frame";
    chart.append(svg("text", { x: x(frame), y: height - 4, "text-anchor": "middle" }, text));
  }
  chart.append(svg("polyline", { points: points.map(([at, value]) => [x(at), y(value)]).join(" ") }));
  const under = (event) => {
    const across = event.clientX - chart.getBoundingClientRect().left;
    return points.find(([frame]) => x(frame) >= across) ?? points.at(-1);
  };
  chart.onmousemove = (event) => {
    const [frame, value] = under(event);
    byId("reading").value = `${value.toFixed(1)} at frame ${frame}`;
  };
  chart.onclick = (event) => goTo(under(event)[0]);
}

drawIdentities();
listSwitches();
drawCurve();
addEventListener("resize", drawCurve);
