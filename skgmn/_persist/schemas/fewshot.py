"""What is stored of `GMNClassifier`."""

from skgmn._persist.record import Record

RECORDS = [
    Record(
        "GMNClassifier",
        "_fewshot.estimator.GMNClassifier",
        "n_features_in_ feature_names_in_ classes_ method_ n_iter_ _model _chains _exemplars _known_scores",
    ),
    Record(
        "forecast model",
        "_fewshot.forecast.ForecastModel",
        "coordinates transition own_step new_steps background",
    ),
    Record("background", "_fewshot.background.Background", "means counts weight longest spread"),
    Record("class coordinates", "_fewshot.coordinates.Coordinates", "scaling components"),
    Record(
        "class means", "_fewshot.forecast.ClassMeans", "means counts step adaptation row_means temperature"
    ),
    Record(
        "class step",
        "_fewshot.gaussian.GaussianStep",
        "n_components point_precision forecast_precision correlation relative_spread",
    ),
    Record(
        "adaptation",
        "_fewshot.stored_adaptation.Adaptation",
        """n_neighbours n_walk_steps n_rounds onward queries_per_class query_weight share_power share_prior
        doubt one_cluster""",
    ),
    Record("transduction", "_fewshot.transduction.Transduction", "labelled codes weights n_added walk"),
    Record(
        "class walk",
        "_fewshot.transduction.Walk",
        """height n_close whitening n_neighbours one_way onward n_steps stray_visits smoothing
        n_smoothing_steps concentration query_weight share_power share_prior n_rounds queries_per_class
        one_cluster mended""",
    ),
    Record(
        "within-class transition",
        "_transition.within_class.WithinClassTransition",
        "n_components n_directions hidden dropout input_gain opening_bias softness",
        weights="whiten colour layers.layers.# update opening",
    ),
    Record("paper class model", "_fewshot.paper.PaperModel", "scaling transition temperature coordinates"),
    Record("paper chains", "_fewshot.paper.Chains", "slopes offsets codes"),
    Record(
        "paper tuning",
        "_fewshot.paper.FineTuning",
        "support codes chain_length schedule learning_rate seed self_training",
    ),
    Record("regularisation", "_fewshot.departures.Regularisation", "jitter weight_decay support_weight"),
    Record("schedule", "_transition.episodes.Schedule", "batch_size batch_overlap batch_steps n_episodes"),
]
