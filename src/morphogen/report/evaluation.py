"""The evaluation report."""

from typing import Any

import numpy as np

from morphogen.data.timelapse import evenly
from morphogen.evaluation.features import Clips
from morphogen.evaluation.judging import Judgement, Result
from morphogen.evaluation.resampling import Estimate
from morphogen.evaluation.verdict import verdict
from morphogen.report import figures
from morphogen.report.pages import data_url, render, strip

_PLAYING, _LISTED = 12, 4
MEASURES = {
    "frame_distance": (
        "Frame distance",
        "Fréchet distance of frames in DINOv2 features. Lower is better.",
    ),
    "video_distance": (
        "Video distance",
        "The same for whole sequences: order, pace and identity. Lower is better.",
    ),
    "copies": ("Copies", "Share of sequences that reproduce a real one."),
    "precision": ("Precision", "Share of generated frames that lie among real ones."),
    "recall": ("Recall", "Share of real frames that lie among generated ones."),
    "variety": ("Variety", "Differences between sequences, over the real ones. 1 is right."),
    "change": (
        "Change",
        "From frame to frame, over the real change. 0 is frozen; over 1 flickers.",
    ),
    "stage_mse": ("Stage MSE", "Squared gap between the generated and the real mean stage."),
    "backward": ("Backward steps", "Share of steps on which the stage falls."),
    **{
        f"class_accuracy_{a}": (
            f"Class accuracy ±{a}",
            f"Share of frames within {a} of the real median stage.",
        )
        for a in (0, 1, 2)
    },
    **{
        f"order_accuracy_{b}": (
            f"Order accuracy +{b}",
            f"Share of steps that rise by 0 to {b}. A frozen clip gets 1; see the stage MSE.",
        )
        for b in (1, 2, 3)
    },
    "das": ("DAS", "1 for a steady rise of stages, -1 for a steady fall."),
    "tds": (
        "TDS",
        "TD-GAN's score, as published. It is near 0 for any clip with the right mean stage.",
    ),
    "fid": ("FID", "On the 2015 Inception network."),
    "kid": ("KID", "On the 2015 Inception network."),
    "is": (
        "IS",
        "Means little here: it rewards ImageNet's everyday objects and never looks at your data "
        "(TD-GAN, section 4.3.5).",
    ),
    "fvd": ("FVD", "On the Kinetics I3D network, which barely notices faults in time."),
    "imagenet_inception_distance": (
        "ImageNet Inception-v3 distance",
        "Not FID: its weights differ, so it does not compare with papers.",
    ),
}


def _shown(estimate: Estimate) -> dict[str, str]:
    digits = (
        0 if estimate.high >= 100 else 1 if estimate.high >= 10 else 2 if estimate.high > 0.1 else 3
    )
    value, low, high = (f"{x:,.{digits}f}" for x in (estimate.value, estimate.low, estimate.high))
    return {"value": value, "detail": f"{low} to {high}, n = {estimate.sequences}"}


def _clip(clips: Clips, index: int) -> dict[str, str]:
    return {"name": clips.dataset[index].name, "url": strip(clips.clip(index))}


def _playing(clips: Clips) -> list[dict[str, str]]:
    return [_clip(clips, i) for i in evenly(len(clips), min(_PLAYING, len(clips)))]


def _section(judgement: Judgement, result: Result) -> dict[str, Any]:
    values, whole = result.per_sequence, Clips(judgement.whole_real, judgement.real.frames)
    curves = result.candidate.curves
    return {
        "name": result.candidate.name,
        "is_run": result.candidate.trained_on is not None,
        "verdict": verdict(judgement, result),
        "playing": _playing(result.clips),
        "worst": [
            _clip(result.clips, i) for i in np.argsort(values.get("oddness", []))[::-1][:_LISTED]
        ],
        "pairs": [
            (
                _clip(result.clips, i),
                _clip(whole, values["nearest_real"][i]),
                values["nearest_distance"][i],
            )
            for i in np.argsort(values.get("nearest_distance", []))[:_LISTED]
        ],
        "curves": data_url(figures.training_curves(curves)) if curves else None,
    }


def evaluation_page(judgement: Judgement) -> str:
    results, plots = judgement.results, []
    if judgement.judge:
        sets = {"Real data": judgement.judge.real_stages.numpy()}
        sets |= {f"{r.candidate.name} ": r.stages for r in results if r.stages is not None}
        plots = [
            data_url(f(sets, judgement.stage_names))
            for f in (figures.mean_stages, figures.stage_shares)
        ]
    table = [
        {
            "title": title,
            "meaning": meaning,
            "missing": judgement.missing.get(name),
            "cells": [
                _shown(found[name])
                for found in (*(r.generated for r in results), judgement.baseline)
                if name in found
            ],
        }
        for name, (title, meaning) in MEASURES.items()
        if name in judgement.baseline or name in judgement.missing
    ]
    return render(
        "evaluation.html",
        judgement=judgement,
        real=_playing(judgement.real),
        sections=[_section(judgement, result) for result in results],
        plots=plots,
        table=table,
    )
