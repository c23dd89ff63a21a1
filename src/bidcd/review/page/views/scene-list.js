/** The list of scenes beside the open one. */

import { linkTo } from "../address.js";
import { byId, element, fill } from "../dom.js";
import { listedScenes } from "../ordering.js";
import { watch } from "../state.js";

export function showSceneList() {
  watch(
    ({ scenes, sceneName, sort, filter, search }) => [scenes, sceneName, sort, filter, search],
    ({ sceneName }) =>
      sceneName !== null &&
      fill(
        byId("scene-list"),
        listedScenes().map((scene) => row(scene, sceneName)),
      ),
  );
  watch(
    ({ scenes, sceneName }) => [scenes === null, sceneName],
    () => byId("scene-list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }),
  );
}

function row({ name, verdict, decision, job }, openName) {
  const standing = job?.stage ? "busy" : (decision ?? "undecided");
  const properties = { ...linkTo(name), title: `${name}: ${verdict}, ${standing}`, draggable: false };
  const link = element(`a.${standing}`, properties, element(`i.dot.${verdict}`), element("span", {}, name));
  if (name === openName) link.ariaCurrent = "page";
  return element("li", {}, link);
}
