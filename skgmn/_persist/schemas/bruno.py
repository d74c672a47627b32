"""What is stored of `Bruno` and `BrunoClassifier`."""

from skgmn._persist.record import Record

RECORDS = [
    Record("Bruno", "_bruno.estimator.Bruno", "n_features_in_ feature_names_in_ n_iter_ _model"),
    Record(
        "BrunoClassifier",
        "_bruno.classifier.BrunoClassifier",
        """n_features_in_ feature_names_in_ n_iter_ classes_
        _model _class_sums _in_latents _exemplars _known_scores""",
    ),
    Record(
        "bruno.model",
        "_bruno.model.Model",
        "front levels student max_log_scale n_turned",
        weights="""flow.levels.#.order flow.levels.#.couplings.#.kept
        flow.levels.#.couplings.#.hidden.# flow.levels.#.couplings.#.head
        flow.axes.centre flow.axes.matrix flow.axes.log_det
        process.log_variance process.logit_correlation process.log_excess_degrees""",
    ),
    Record(
        "bruno.table",
        "_bruno.table.WhitenedTable",
        "centre scale reflectors reflector_scales whitening rest_scale",
    ),
    Record("bruno.pixels", "_bruno.pixels.Pixels", "image_shape white margin mean spread"),
]
