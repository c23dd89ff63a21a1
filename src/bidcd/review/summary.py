"""The few lines that a terminal shows of a scene with ground truth."""

from collections.abc import Mapping

from bidcd.review.figures import DEPTH_TITLES
from bidcd.scenes.folder import SceneFolder
from bidcd.scenes.layout import REPORT_FILE
from bidcd.scenes.placed_parts import PartResidual
from bidcd.scenes.quality import AccuracyEstimate

MIN_MENTIONED_HOLES = 0.01  # as a share of a part's pixels
MIN_TITLE_WIDTH = 12  # characters


def summarise(scene: SceneFolder) -> str:
    """Sum up how a scene was fused, and how good its ground truth is."""
    info = scene.info
    quality = scene.quality
    workspace = str(scene.workspace)
    if info.workspace_inferred:
        workspace += " (inferred; --workspace sets it)"
    hand_eye_errors = ", ".join(
        f"{camera} {error.shift_mm:.1f} mm {error.turn_deg:.2f}°" for camera, error in quality.hand_eye.items()
    )
    facts = {
        "Workspace": workspace,
        "Registration": f"{quality.edges} of {quality.pairs} pairs; hand-eye off by {hand_eye_errors}",
        "Method": f"{info.method}, {info.preset}",
        "Quality": f"{quality.agreement:.1%} of depth confirmed; {quality.inner_holes:.1%} inner holes",
        "Depth error": "; ".join(f"{camera} {error}" for camera, error in quality.depth_errors.items()),
        "Estimate": _describe_estimate(quality.estimate, has_placed_parts=bool(scene.placed_parts)),
        "Verdict": " ".join([f"{quality.verdict}.", *quality.findings.values()]),
    }
    facts |= known_part_facts(scene)
    if scene.rejected_ids:
        facts["Rejected"] = "frames " + ", ".join(map(str, sorted(scene.rejected_ids)))
    if scene.curation.lapsed:
        facts["Review again"] = " ".join(scene.curation.lapsed)
    for layer, title in DEPTH_TITLES.items():
        scores = info.accuracy.get(layer)
        if scores:
            shares = ", ".join(f"{score['within_2mm']:.1%} of {region}" for region, score in scores.items())
            facts[title] = f"within 2 mm of the truth: {shares}"
    facts["Report"] = str(scene.path / REPORT_FILE)
    known_facts = {title: fact for title, fact in facts.items() if fact}
    return format_facts(f"{scene.path}: {len(scene)} frames", known_facts)


def known_part_facts(scene: SceneFolder) -> dict[str, str]:
    """Describe each placed CAD model with its residuals, and each place where one was not trusted."""
    known = scene.info.known_parts
    if known is None:
        return {}
    facts = {"Known parts": f"{len(known.placed)} placed, from {known.models} CAD files"}
    if known.placed:
        facts["Known parts"] += "; mean error of each depth against the model:"
    for instance, part in enumerate(known.placed):
        residuals = ", ".join(f"{name} {_describe_residual(residual)}" for name, residual in part.residuals.items())
        facts[f"Part {instance}"] = f"{part}: {residuals}"
    for number, unsure in enumerate(known.unsure, start=1):
        facts[f"Unsure {number}"] = f"{unsure}: {unsure.reason}, so the fused surface stays"
    for number, removed in enumerate(scene.curation.removed_parts, start=1):
        facts[f"Removed {number}"] = str(removed)
    return facts


def _describe_residual(residual: PartResidual) -> str:
    holes = f" with {residual.holes:.0%} holes" if residual.holes >= MIN_MENTIONED_HOLES else ""
    return f"{residual.mae_mm:.1f} mm{holes}"


def _describe_estimate(estimate: AccuracyEstimate | None, *, has_placed_parts: bool) -> str:
    if estimate is None or estimate.parts_within_2mm is None:
        return ""
    share = f"about {estimate.parts_within_2mm:.0%} of parts within 2 mm"
    return f"{share} as fused, before the CAD models" if has_placed_parts else f"{share}, judged without truth"


def format_facts(heading: str, facts: Mapping[str, str]) -> str:
    """Write a heading, and under it an indented table of facts by their titles."""
    width = max([MIN_TITLE_WIDTH, *map(len, facts)])
    rows = [f"  {title:<{width}}  {fact}" for title, fact in facts.items()]
    return "\n".join([heading, *rows])
