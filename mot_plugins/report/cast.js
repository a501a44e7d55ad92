// The cards, the player, and the timeline: of one video's people, or of one person's videos.

const { videos, people } = data;
const library = videos.length > 1;
const player = byId("player");
const SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
const onScreen = (spans) => total(spans.map(([start, end]) => end - start));
let playing = null;
let lanes = [];

function clock(seconds) {
  const [h, m, s] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (n) => String(n).padStart(2, "0");
  return h ? `${h}:${two(m)}:${two(s)}` : `${m}:${two(s)}`;
}
const lasting = (seconds) => {
  if (seconds >= 36000) return `${Math.round(seconds / 3600)} h`;
  return seconds < 60 ? `${seconds.toFixed(seconds < 10 ? 1 : 0)} s` : clock(seconds);
};

const timeline = new Timeline(byId("timeline"), (lane, time) => seek(lane?.video ?? playing, time));

function load(video) {
  if (video === playing) return;
  playing = video;
  byId("screen").hidden = !video.url;
  byId("unplayable").hidden = true;
  player.hidden = false;
  if (video.url) player.src = video.url;
  else player.pause();
}

function seek(video, time) {
  load(video);
  if (video.url) player.currentTime = time;
  timeline.moveTo(time);
  if (lanes.some((lane) => lane.video !== video)) mark((lane) => lane.video === video);
}

function mark(chosen) {
  lanes.forEach((lane, n) => timeline.rows[n].classList.toggle("chosen", chosen(lane)));
  byId("timeline").querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

function lane(video, person, heading) {
  const bars = video.spans[person.id].map(([start, end]) => {
    return { start, end, colour: person.colour, tip: `${clock(start)} to ${clock(end)}` };
  });
  return { video, person, bars, cuts: video.cuts, end: video.duration, ...heading };
}

function showLanes(subject, shown, length) {
  lanes = shown;
  byId("timeline").classList.toggle("library", lanes.some((lane) => !("picture" in lane)));
  byId("subject").textContent = subject;
  byId("legend").textContent = [
    lanes.some((lane) => lane.cuts.length) ? "Thin lines are cuts." : "",
    lanes.some((lane) => lane.video.url) ? "Click to go there in the video." : "",
    lanes.length ? "" : "Nobody here.",
  ].join(" ");
  timeline.show({ length: length || 1, steps: SECONDS, format: clock }, lanes);
}

function showVideo(video) {
  const cast = people.filter((person) => person.id in video.spans && !person.card.hidden);
  cast.sort((a, b) => onScreen(video.spans[b.id]) - onScreen(video.spans[a.id]));
  const shown = cast.map((who) => lane(video, who, { label: who.label, picture: who.pictures[0] }));
  load(video);
  showLanes("Who is on screen", shown, video.duration);
  byId("videos").selectedIndex = videos.indexOf(video) + 1;
}

function choose(person) {
  for (const other of people) other.card.classList.toggle("chosen", other === person);
  if (library) {
    const shown = person.videos.map((video) => lane(video, person, { label: video.name }));
    const longest = Math.max(...person.videos.map((video) => video.duration));
    showLanes(`${person.label}, in ${counted(shown.length, "video")}`, shown, longest);
    byId("videos").selectedIndex = 0;
  } else {
    mark((lane) => lane.person === person);
  }
  // Each click goes on to their next appearance.
  const video = person.id in playing.spans ? playing : person.videos[0];
  const now = (video === playing && timeline.position) || -1;
  const spans = video.spans[person.id];
  seek(video, (spans.find(([start]) => start > now) ?? spans[0])[0] + 0.002);
}

function card(person) {
  const pictures = person.pictures.map((src) => html("img", { src, alt: "" }));
  const spans = person.videos.flatMap((video) => video.spans[person.id]);
  const [n, unit] = library ? [person.videos.length, "video"] : [spans.length, "appearance"];
  const button = html(
    "button",
    { class: "card", style: `--colour:${person.colour}`, title: `${person.label}, id ${person.id}` },
    html("span", { class: "pictures" }, pictures),
    html("b", {}, person.label),
    // An unnamed card's title says its class already.
    person.name && person.class ? html("span", { class: "hint kind" }, person.class) : [],
    html("span", { class: "hint" }, `${lasting(person.seconds)} on screen`),
    html("span", { class: "hint" }, counted(n, unit)),
  );
  button.onclick = () => choose(person);
  return button;
}

for (const person of people) {
  person.label = person.name ?? person.title;
  person.pictures = person.pictures.map((jpeg) => `data:image/jpeg;base64,${jpeg}`);
  person.videos = videos.filter((video) => person.id in video.spans);
  person.seconds = total(person.videos.map((video) => onScreen(video.spans[person.id])));
  person.card = card(person);
}
people.sort((a, b) => b.seconds - a.seconds);
fill(byId("cast"), {}, people.map((person) => person.card));
fill(byId("videos"), {}, videos.map((video) => html("option", {}, video.name)));
byId("videos").hidden = !library;
byId("videos").onchange = (event) => showVideo(videos[event.target.selectedIndex - 1]);
const cuts = total(videos.map((video) => video.cuts.length));
const doubts = people.filter((person) => person.doubtful).length;
byId("doubts").hidden = !doubts;
byId("doubts").lastChild.textContent = `Show ${counted(doubts, "doubtful id")}: brief and weakly detected`;
const objects = new Map(); // how many ids each class has that is not people
for (const { class: kind, human, doubtful } of people) {
  if (!human && !doubtful) objects.set(kind, (objects.get(kind) ?? 0) + 1);
}
const humans = people.length - doubts - total([...objects.values()]);
if (people.some((each) => !each.human)) {
  byId("cast-title").textContent = people.some((each) => each.human) ? "People and objects" : "Objects";
}
byId("summary").textContent = [
  (humans || !objects.size) && counted(humans, "person", "people"),
  ...[...objects].sort((a, b) => b[1] - a[1]).map(([kind, n]) => counted(n, `${kind} id`)),
  doubts && `${counted(doubts, "doubtful id")} set aside`,
  library && counted(videos.length, "video"),
  lasting(total(videos.map((video) => video.duration))),
  cuts && counted(cuts, "cut"),
].filter(Boolean).join(" · ");

function filter() {
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
  const wanted = plain(byId("search").value);
  for (const { card, label, id, doubtful, class: kind } of people) {
    const fits = [label, kind ?? ""].some((text) => plain(text).includes(wanted));
    const shown = fits && (!doubtful || byId("doubtful").checked);
    card.hidden = !shown && wanted !== String(id);
  }
  showVideo(playing ?? videos[0]);
}
byId("search").oninput = byId("doubtful").onchange = filter;
player.ontimeupdate = () => timeline.moveTo(player.currentTime);
player.onerror = () => {
  player.hidden = true;
  byId("unplayable").hidden = false;
  byId("unplayable").textContent =
    `${playing.name} cannot be played: the page looks for ${playing.url}, ` +
    "which is missing or in a format that this browser lacks.";
};
filter();
