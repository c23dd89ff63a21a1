/** The four panels. The last can also show the mesh. */

import { legends } from "../api.js";
import { byId, element, fill, option } from "../dom.js";
import { choosePicture, toggleLarge } from "../navigation.js";
import { MESH_PANEL, choicesFor, isMesh, pictureIn, titleOf } from "../pictures/kinds.js";
import { PictureView } from "../pictures/picture-view.js";
import { USUAL_PICTURES, watch } from "../state.js";

export function showPanels() {
  fill(
    byId("panels"),
    USUAL_PICTURES.map((_, index) => panel(index)),
  );
}

function panel(index) {
  const chooser = element("select", { ariaLabel: `Picture ${index + 1}` });
  chooser.onchange = () => choosePicture(index, chooser.value);
  const readout = element("output");
  const enlarge = element("button.plain.enlarge", {
    ariaLabel: "Enlarge",
    title: `Enlarge, or go back (${index + 1})`,
  });
  enlarge.onclick = () => toggleLarge(index);

  const picture = new PictureView(() => (isMesh(pictureIn(index)) ? null : pictureIn(index)), readout);
  const figure = element("figure.panel", {}, element("figcaption", {}, chooser, readout, enlarge), picture.element);

  watch(
    ({ scene, pictures }) => [scene?.imagesStamp, pictures],
    () => {
      fill(
        chooser,
        choicesFor(index).map((name) => option(name, titleOf(name))),
      );
      chooser.value = pictureIn(index);
      chooser.title = legends.pictures[chooser.value]?.meaning ?? "The fused scene, and where each frame was taken.";
    },
  );
  watch(
    ({ largePanel }) => [largePanel],
    ({ largePanel }) => {
      figure.hidden = largePanel !== null && largePanel !== index;
      figure.classList.toggle("large", largePanel === index);
    },
  );
  if (index === MESH_PANEL) addMeshWhenWanted(figure, () => (isMesh(pictureIn(index)) ? pictureIn(index) : null));
  return figure;
}

/** The 3D library is large, so it loads only after the first pictures, and the page works without it. */
function addMeshWhenWanted(figure, meshName) {
  const placeholder = element("div.stage");
  figure.append(placeholder);
  let isRequested = false;
  watch(
    ({ shown }) => [meshName(), shown === null],
    async ({ shown }) => {
      placeholder.hidden = !meshName();
      if (isRequested || !shown || !meshName()) return;
      isRequested = true;
      try {
        const { MeshView } = await import("../mesh/mesh-view.js");
        placeholder.replaceWith(new MeshView(meshName).element);
      } catch (error) {
        fill(placeholder, element("div.cause", {}, `The 3D view could not start. ${error.message}`));
      }
    },
  );
}
