"""The title and the meaning of each measure, in the order of the report's tables."""

TRAITS = {
    "colour": ("Colour", "Of the centre against the surround; in grey frames, its shade."),
    "outline": ("Outline", "Where the edges lie, coarsely."),
    "marks": ("Marks", "The fine pattern, in place."),
    "fate": ("Fate", "How much there is to see: whether it grows, stalls, dies or never came."),
    "looks": ("Looks", "All that DINOv2 sees."),
}
MEASURES = {
    "frame_distance": (
        "Frame distance",
        "Fréchet distance of frames in DINOv2 features. Lower is better.",
    ),
    "patch_distance": (
        "Patch distance",
        "The same for 64 px patches at the frames' own size, which shows their detail.",
    ),
    "video_distance": (
        "Video distance",
        "The same for whole sequences: order, pace and identity. Lower is better.",
    ),
    "identity": (
        "Identity",
        "How well the weakest trait lasts, over how well it really does. 1 is right.",
    ),
    "copies": ("Copies", "Share of sequences that reproduce a real one."),
    "precision": ("Precision", "Share of generated frames that lie among real ones."),
    "recall": ("Recall", "Share of real frames that lie among generated ones."),
    "variety": ("Variety", "The lesser of the next two. 1 is right."),
    "variety_of_looks": (
        "Variety of looks",
        "Differences between sequences in DINOv2 features, over the real ones.",
    ),
    "variety_of_form": (
        "Variety of form",
        "The same for their outlines and arrangements, under any light, turn or mirroring.",
    ),
    "detail": ("Detail", "Strength of the finest pattern, over the real one. Under 1 is blur."),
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
