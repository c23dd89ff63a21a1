"""Whether a decision reaches the scene that was looked at, and whether the page says so when it does not."""

import re
import threading

from known_scene import WORKSPACE
from playwright.sync_api import expect

from bidcd.errors import BidcdError
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.placed_parts import KnownParts
from bidcd.workflows import revising
from bidcd.workflows.groundtruth import make_ground_truth

PATIENCE_S = 30
PRESS_A_AS_PICTURES_APPEAR = """() => {
  const picture = document.querySelector(".picture");
  const observer = new MutationObserver(() => {
    if (picture.dataset.frame !== "7") return;
    observer.disconnect();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "a", bubbles: true }));
  });
  observer.observe(picture, { attributes: true });
}"""


def decisions(scenes):
    return [SceneFolder(path).curation.decision for path in (scenes.failed, scenes.bumped, scenes.good)]


def seen(page, name):
    expect(page.locator("#scene-name")).to_have_text(name)
    page.wait_for_function("() => document.getElementById('accept').ariaDisabled === 'false'")


def after_two_polls(page):
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.url.endswith("/scenes"))


def test_a_double_click_decides_one_scene_and_undo_takes_back_the_last_change(visit, scenes):
    page = visit(scene="failed")
    seen(page, "failed")
    page.evaluate(PRESS_A_AS_PICTURES_APPEAR)
    page.locator("#accept").dblclick()
    seen(page, "bumped")
    assert decisions(scenes) == ["accepted", None, None]

    page.keyboard.type("fx")
    expect(page.locator("#scene-name")).to_have_text(scenes.good.name)
    assert (decisions(scenes), SceneFolder(scenes.bumped).rejected_ids) == (["accepted", "rejected", None], {7})
    mark = "link => getComputedStyle(link, '::after').content"
    assert [link.evaluate(mark) for link in page.locator("#scene-list a").all()] == ['"✓"', '"✕"', "none"]

    page.keyboard.type("uu")
    expect(page.locator("#scene-name")).to_have_text("bumped")
    expect(page.locator("#undo")).to_have_attribute("title", "Undo: Accepting failed")
    expect(page.locator("#mark-frame")).to_contain_text("Reject frame")
    assert (decisions(scenes), SceneFolder(scenes.bumped).curation.frames) == (["accepted", None, None], {})


def test_a_decision_that_is_not_saved_stays_in_view_and_reaches_its_scene_after_a_restart(visit, server, scenes):
    page = visit(scene="bumped")
    seen(page, "bumped")
    server.stop()
    page.keyboard.press("x")
    notice = page.locator("#notices li")
    expect(notice).to_contain_text("Not saved. Rejecting bumped: The server cannot be reached.")
    expect(page.locator("#connection")).to_have_text("Server not reachable")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#scene-error")).to_contain_text("cannot be reached")

    good = SceneFolder(scenes.good)
    good.update_info(quality=good.quality.model_dump() | {"verdict": "failed", "agreement": 0.3})
    server.start()
    expect(page.locator("#scene-list a")).to_have_text([scenes.good.name, "failed", "bumped"])
    seen(page, scenes.good.name)
    expect(notice).to_be_in_viewport(ratio=1)
    assert decisions(scenes) == [None, None, None]

    notice.get_by_role("button", name="Save again").click()
    expect(page.locator("#progress")).to_have_text("1 of 3 decided")
    expect(notice).to_have_count(0)
    assert decisions(scenes) == [None, "rejected", None]


def test_a_second_tab_and_the_report_follow_a_decision(visit, server, scenes):
    first, second = visit(scene="bumped"), visit(scene="bumped")
    seen(second, "bumped")
    seen(first, "bumped")
    first.keyboard.press("x")
    expect(second.locator("#status")).to_contain_text("Rejected")
    with second.expect_popup() as opening:
        second.get_by_role("link", name="Report").click()
    expect(opening.value.locator(".badge.rejected")).to_have_text("Rejected")
    server.stop()
    assert "Training leaves this scene out." in (scenes.bumped / "report.html").read_text()


def test_a_retry_replaces_nothing_until_it_is_chosen_and_can_be_taken_back(visit, scenes):
    SceneFolder(scenes.bumped).curate(decision="accepted", frames={2: False})
    (scenes.bumped / "notes.txt").write_text("first")
    lenient_mesh = (scenes.bumped / "mesh.ply").read_bytes()
    page = visit(scene="bumped")
    seen(page, "bumped")
    page.keyboard.press("s")
    expect(page.locator(".comparison")).to_contain_text("Use strict")
    titles = ["Ground truth, strict", "Ground truth, lenient", "Strict − lenient"]
    expect(page.locator(".panel option:checked")).to_contain_text(titles)
    expect(page.locator(".picture[data-frame='7']")).to_have_count(4)
    assert (scenes.bumped / "mesh.ply").read_bytes() == lenient_mesh

    page.get_by_role("button", name="Use strict").click()
    expect(page.locator(".comparison")).to_contain_text("Use lenient")
    expect(page.locator("#findings")).to_contain_text("It was accepted as fused with lenient.")
    strict = make_ground_truth(SceneFolder(scenes.bumped).info.source, scenes.folder, workspace=WORKSPACE)
    assert (strict.info.preset, strict.curation.decision, strict.curation.frames) == ("strict", None, {2: False})
    assert (scenes.bumped / "mesh.ply").read_bytes() != lenient_mesh

    (scenes.bumped / "notes.txt").write_text("second")
    page.keyboard.press("u")
    expect(page.locator(".comparison")).to_contain_text("Use strict")
    back = SceneFolder(scenes.bumped)
    assert (back.curation.decision, back.curation.preset, back.curation.lapsed) == ("accepted", None, ())
    assert (scenes.bumped / "mesh.ply").read_bytes() == lenient_mesh
    assert [path.read_text() for path in scenes.bumped.rglob("notes.txt")] == ["second"]

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete strict").click()
    expect(page.get_by_role("button", name="Try strict")).to_be_visible()
    assert not list((scenes.folder / ".alternatives").iterdir())


def test_a_refusal_during_a_retry_stays_and_so_does_the_retrys_failure(visit, scenes, monkeypatch):
    may_end = threading.Event()

    def slow_failure(scene, progress):
        may_end.wait(PATIENCE_S)
        raise BidcdError("Nothing is left.")

    monkeypatch.setattr(revising, "fuse_alternative", slow_failure)
    page = visit(scene="bumped")
    seen(page, "bumped")
    page.keyboard.type("sa")
    notice = page.locator("#notices li")
    expect(notice).to_contain_text("Not saved. Accepting bumped: The scene is being fused again.")
    may_end.set()
    expect(page.locator("#retry")).to_contain_text("Fusing with strict failed. Nothing is left.")
    after_two_polls(page)
    expect(notice).to_be_visible()
    assert decisions(scenes) == [None, None, None]
    page.keyboard.press("u")
    expect(notice).to_have_count(0)


def test_a_placed_part_is_shown_and_can_be_removed_and_put_back(visit, scenes, monkeypatch):
    residuals = {"fused": {"holes": 0, "within_2mm": 0.4, "mae_mm": 3.24}}
    place = {"name": "<i>ball.stl", "centre": (0.03, 0, 0.03), "diameter": 0.08}
    pose = [[1, 0, 0, 0.03], [0, 1, 0, 0], [0, 0, 1, 0.03], [0, 0, 0, 1]]
    ball = place | {"object_id": 1, "base_from_part": pose, "residuals": residuals}
    SceneFolder(scenes.bumped).update_info(known_parts=KnownParts(models=1, placed=[ball]))
    asked = []

    def revise(scene, remove, restore, progress):
        """Stands in for fusion, which the tests of known parts cover."""
        asked.append((remove, [part.name for part in restore]))
        scene.update_info(known_parts=KnownParts(models=1, placed=[] if remove else [ball]))
        scene.curate(removed_parts=[place] if remove else [])
        (scene.path / "mesh.ply").touch()

    monkeypatch.setattr(revising, "revise_placements", revise)
    page = visit(scene="bumped")
    part = page.locator("#parts .part")
    expect(part).to_contain_text("<i>ball.stlfused 3.2 mm off")
    part.click()
    page.wait_for_url(re.compile("view="))
    expect(page.locator(".labels .number")).to_be_in_viewport()
    report = page.request.get(page.get_by_role("link", name="Report").evaluate("link => link.href")).text()
    assert "&lt;i&gt;ball.stl at (0.030, 0.000, 0.030) m" in report
    assert "3.24 mm, 40%" in report

    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#parts")).to_contain_text("<i>ball.stl, removed")
    expect(page.locator("#retry")).to_contain_text("Try strict")
    page.keyboard.press("u")
    expect(part).to_be_visible()
    assert asked == [((0,), []), ((), ["<i>ball.stl"])]
