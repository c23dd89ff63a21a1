/** Starts the page. Each view watches the state, and shows its own part of it. */

import { followAddress } from "./address.js";
import { followDataset } from "./dataset.js";
import { listenToKeys } from "./keys.js";
import { followFrame } from "./pictures/frame.js";
import { showBar } from "./views/bar.js";
import { showHelp } from "./views/help.js";
import { showInspector } from "./views/inspector.js";
import { showOverview } from "./views/overview.js";
import { showPanels } from "./views/panels.js";
import { showSceneList } from "./views/scene-list.js";
import { showTimeline } from "./views/timeline.js";

followAddress();
followDataset();
followFrame();

showBar();
showOverview();
showSceneList();
showPanels();
showTimeline();
showInspector();
showHelp();

listenToKeys();
