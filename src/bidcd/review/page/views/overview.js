/** All scenes at a glance, with sorting and filters. */

import { linkTo } from "../address.js";
import { legends } from "../api.js";
import { byId, capitalised, element, fill, option, percent } from "../dom.js";
import { openFirstUndecided } from "../navigation.js";
import { FILTERS, SORTS, listedScenes, matchesSearch } from "../ordering.js";
import { update, watch } from "../state.js";
import { decisionBadge, verdictBadge } from "./badges.js";

export function showOverview() {
  fill(
    byId("sort"),
    Object.entries(SORTS).map(([name, { label }]) => option(name, label)),
  );
  byId("sort").onchange = ({ target }) => update({ sort: target.value });
  byId("search").oninput = ({ target }) => update({ search: target.value });
  byId("start").onclick = openFirstUndecided;

  watch(
    ({ sceneName, scenes, sort, filter, search }) => [sceneName === null, scenes, sort, filter, search],
    (state) => {
      if (state.sceneName !== null || !state.scenes) return;
      showToolbar(state);
      const cards = listedScenes().map(card);
      fill(byId("cards"), cards.length ? cards : element("li.nothing", {}, "No scene matches."));
    },
  );
}

function showToolbar({ scenes, sort, filter, search }) {
  byId("sort").value = sort;
  byId("search").value = search;
  const found = scenes.filter(matchesSearch);
  const segments = Object.entries(FILTERS).map(([name, isMatch]) => {
    const count = found.filter(isMatch).length;
    const properties = { ariaPressed: name === filter, onclick: () => update({ filter: name }) };
    const isWorthShowing = name !== "damaged" || count || name === filter;
    return isWorthShowing && element("button", properties, capitalised(name), " ", element("small", {}, count));
  });
  fill(byId("filters"), segments);
}

function card(scene) {
  const summary = scene.error ?? (scene.findings.join(" · ") || "Nothing found");
  const link = element(
    `a.card.${scene.decision ?? ""}`,
    linkTo(scene.name),
    element("div.cover", {}, !scene.error && thumbnail(scene), decisionBadge(scene)),
    element("header", {}, element("h2", { title: scene.name }, scene.name), verdictBadge(scene)),
    element("p", { title: summary }, summary),
    !scene.error && figures(scene),
  );
  return element("li", {}, link);
}

function thumbnail({ key, thumbnailFrame, revision }) {
  const src = `scenes/${key}/frames/${thumbnailFrame}/thumbnail?revision=${revision}`;
  const onerror = ({ target }) => target.replaceWith("No picture");
  return element("img", { loading: "lazy", decoding: "async", alt: "", onerror, src });
}

function figures({ frameCount, estimate, agreement }) {
  const figure = (value, label, term) =>
    element("span", { title: legends.glossary[term] ?? "" }, element("b", {}, value), ` ${label}`);
  return element(
    "footer",
    {},
    figure(frameCount, "frames"),
    figure(percent(agreement, 0), "confirmed", "Depth confirmed"),
    estimate !== null && figure(percent(estimate, 0), "in 2 mm", "Parts within 2 mm"),
  );
}
