import { MeshView } from "./mesh.js";

const $ = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

const meshView = new MeshView($("mesh"));
let scenes = [], index = 0, place = 0;
let scene = null; // none while one loads, so that no key decides on a scene that is not yet shown

async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post);
  if (!response.ok) throw new Error(response.status === 409 ? (await response.json()).error : response.statusText);
  return response.headers.get("Content-Type") === "application/json" ? response.json() : response.arrayBuffer();
}

/** At most one request at a time: of those that wait, only the newest is made and shown. */
function newest(show) {
  let wanted, busy = false;
  return async (path) => {
    wanted = path;
    if (busy) return;
    busy = true;
    try {
      for (let asked; asked !== wanted; ) {
        const answer = await ask((asked = wanted));
        if (asked === wanted) show(answer);
      }
    } finally {
      busy = false;
    }
  };
}

const framePath = () => `scenes/${scene.key}/frames/${scene.frames[place].id}`;
const loadMesh = newest((content) => meshView.show(content));
const loadDepth = newest((depths) => {
  $("depth").value = Object.entries(depths).map(([title, mm]) => `${title} ${mm ? `${mm.toFixed(1)} mm` : "none"}`).join(" · ");
});
const loadPictures = newest((pictures) => {
  const figures = Object.entries(pictures).map(([alt, src]) =>
    element("figure", {}, element("img", { src, alt, onpointermove: probe }), element("figcaption", {}, alt)));
  $("pictures").replaceChildren(...figures);
});
const loadScene = newest((details) => {
  scene = details;
  showFrame(0);
  loadMesh(`scenes/${scene.key}/mesh`);
});

function probe({ offsetX, offsetY, target }) {
  if (scene) loadDepth(`${framePath()}/depth?x=${offsetX / target.width}&y=${offsetY / target.height}`);
}

function draw() {
  scenes[index] = scene;
  $("progress").textContent = `${scenes.filter((one) => one.decision).length} of ${scenes.length} decided`;
  $("scenes").replaceChildren(...scenes.map((one, at) => {
    const item = element("li", { onclick: () => showScene(at), ariaCurrent: at === index || null }, one.name);
    item.dataset.state = one.retrying ? "retrying" : one.decision ?? one.verdict;
    return item;
  }));
  $("scenes").children[index].scrollIntoView({ block: "nearest" });
  $("name").textContent = scene.name;
  $("state").textContent = [scene.preset, scene.verdict, scene.decision, scene.retrying && "retrying…"].filter(Boolean).join(", ");
  $("findings").textContent = scene.findings.join(" ");
  $("error").textContent = scene.error;
  $("frames").replaceChildren(...scene.frames.map((frame, at) => {
    const className = `${frame.fault ? "faulty" : ""} ${frame.rejected ? "rejected" : ""}`;
    return element("li", { className, onclick: () => showFrame(at), ariaCurrent: at === place || null }, frame.id);
  }));
  const frame = scene.frames[place];
  $("frame").textContent = `Frame ${frame.id}, ${frame.camera}: ${percent(frame.agreement)} confirmed, ` +
    `${percent(frame.inner_holes)} inner holes${frame.fault ? `; ${frame.fault}` : ""}${frame.rejected ? "; rejected" : ""}.`;
}

function showScene(at) {
  if (!scenes[at]) return;
  [index, scene] = [at, null];
  meshView.clear();
  loadScene(`scenes/${scenes[at].key}`);
}

function showFrame(at) {
  if (!scene?.frames[at]) return;
  place = at;
  $("depth").value = "";
  draw();
  loadPictures(framePath());
}

async function post(action, body, moveOn = false) {
  if (!scene) return;
  const at = index;
  scenes[at] = await ask(`scenes/${scene.key}/${action}?revision=${scene.revision}`, body);
  if (at !== index) return;
  scene = scenes[at];
  draw();
  if (moveOn) showScene(at + 1);
}

const KEYS = {
  arrowup: () => showScene(index - 1),
  arrowdown: () => showScene(index + 1),
  arrowleft: () => showFrame(place - 1),
  arrowright: () => showFrame(place + 1),
  a: () => post("curation", { decision: "accepted" }, true),
  x: () => post("curation", { decision: "rejected" }, true),
  u: () => post("curation", { decision: null }),
  f: () => scene && post("curation", { frames: { [scene.frames[place].id]: scene.frames[place].rejected } }),
  s: () => post("retry", {}),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (!Object.hasOwn(KEYS, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) KEYS[key]();
});
addEventListener("unhandledrejection", (event) => ($("error").textContent = event.reason.message));
for (const button of document.querySelectorAll("button")) button.onclick = KEYS[button.dataset.key];

setInterval(async () => {
  if (!scenes.some((one) => one.retrying)) return;
  // By key, since a server that was started again may list other scenes, or in another order.
  const outlines = await ask("scenes");
  scenes = scenes.map((one) => outlines.find(({ key }) => key === one.key) ?? { ...one, retrying: false });
  if (scene?.retrying && !scenes[index].retrying) showScene(index);
  else if (scene) draw();
}, 1000);

scenes = await ask("scenes");
showScene(Math.max(scenes.findIndex((one) => !one.decision), 0));
