from collections.abc import Mapping

from bidcd.review.figures import DEPTH_TITLES
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import REPORT_FILE
from bidcd.scenes.placed_parts import Residual
from bidcd.scenes.quality import Estimate

MIN_MENTIONED_HOLES = 0.01


def summarise(scene: SceneFolder) -> str:
    """A few lines on a scene with ground truth, for a terminal."""
    result, quality = scene.info, scene.quality
    corrections = (f"{name} {by.shift_mm:.1f} mm {by.turn_deg:.2f}°" for name, by in quality.hand_eye.items())
    facts = {
        "Workspace": f"{scene.workspace}" + (" (inferred; --workspace sets it)" if result.workspace_inferred else ""),
        "Registration": f"{quality.edges} of {quality.pairs} pairs; hand-eye off by {', '.join(corrections)}",
        "Method": f"{result.method}, {result.preset}",
        "Quality": f"{quality.agreement:.1%} of depth confirmed; {quality.inner_holes:.1%} inner holes",
        "Depth error": "; ".join(f"{name} {error}" for name, error in quality.depth_errors.items()),
        "Estimate": _estimated(quality.estimate, before_models=bool(scene.placed_parts)),
        "Verdict": " ".join([f"{quality.verdict}.", *quality.findings.values()]),
    }
    facts |= known_part_facts(scene)
    if scene.rejected_ids:
        facts["Rejected"] = "frames " + ", ".join(map(str, sorted(scene.rejected_ids)))
    if scene.curation.lapsed:
        facts["Review again"] = " ".join(scene.curation.lapsed)
    for layer, title in DEPTH_TITLES.items():
        if scores := result.accuracy.get(layer):
            shares = ", ".join(f"{score['within_2mm']:.1%} of {region}" for region, score in scores.items())
            facts[title] = f"within 2 mm of the truth: {shares}"
    facts["Report"] = str(scene.path / REPORT_FILE)
    return listed(f"{scene.path}: {len(scene)} frames", {name: fact for name, fact in facts.items() if fact})


def known_part_facts(scene: SceneFolder) -> dict[str, str]:
    """Describe each placed CAD model with its residuals, and each place where one was not trusted."""
    known = scene.info.known_parts
    if known is None:
        return {}
    facts = {"Known parts": f"{len(known.placed)} placed, from {known.models} CAD files"}
    if known.placed:
        facts["Known parts"] += "; mean error of each depth against the model:"
    for instance, part in enumerate(known.placed):
        residuals = ", ".join(f"{name} {_described(residual)}" for name, residual in part.residuals.items())
        facts[f"Part {instance}"] = f"{part}: {residuals}"
    for number, unsure in enumerate(known.unsure, start=1):
        facts[f"Unsure {number}"] = f"{unsure}: {unsure.reason}, so the fused surface stays"
    for number, removed in enumerate(scene.curation.removed_parts, start=1):
        facts[f"Removed {number}"] = str(removed)
    return facts


def _described(residual: Residual) -> str:
    holes = f" with {residual.holes:.0%} holes" if residual.holes >= MIN_MENTIONED_HOLES else ""
    return f"{residual.mae_mm:.1f} mm{holes}"


def _estimated(estimate: Estimate | None, *, before_models: bool) -> str:
    if estimate is None or estimate.parts_within_2mm is None:
        return ""
    share = f"about {estimate.parts_within_2mm:.0%} of parts within 2 mm"
    return f"{share} as fused, before the CAD models" if before_models else f"{share}, judged without truth"


def listed(heading: str, facts: Mapping[str, str]) -> str:
    width = max([12, *map(len, facts)])
    return "\n".join([heading, *(f"  {name:<{width}}  {fact}" for name, fact in facts.items())])
