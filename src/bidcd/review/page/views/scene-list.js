/** The list of scenes beside the open one. */

import { linkTo } from "../address.js";
import { byId, element, fill } from "../dom.js";
import { listedScenes } from "../ordering.js";
import { watch } from "../state.js";

export function showSceneList() {
  watch(({ scenes, sceneName, sort, filter, search }) => [scenes, sceneName, sort, filter, search], showRows);
  watch(({ scenes, sceneName }) => [scenes === null, sceneName], scrollToOpenScene);
}

function showRows({ sceneName }) {
  if (sceneName === null) return;
  const rows = listedScenes().map((scene) => row(scene, sceneName));
  fill(byId("scene-list"), rows);
}

function scrollToOpenScene() {
  byId("scene-list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function row({ name, verdict, decision, job }, openName) {
  const status = job?.stage ? "busy" : (decision ?? "undecided");
  const properties = { ...linkTo(name), title: `${name}: ${verdict}, ${status}`, draggable: false };
  const link = element(`a.${status}`, properties, element(`i.dot.${verdict}`), element("span", {}, name));
  if (name === openName) link.ariaCurrent = "page";
  return element("li", {}, link);
}
