"""What is stored of the parts that several estimators use."""

from skgmn._persist.record import Record

RECORDS = [
    Record("scaling", "_data.table.Scaling", "columns low span wild"),
    Record("exemplars", "_data.exemplars.Exemplars", "centre scale columns height directions"),
    Record("components", "_geometry.components.Components", "mean axes spread"),
    Record(
        "variational transition",
        "_transition.variational.VariationalTransition",
        "n_features hidden latent_dim dropout sigma n_draws certainty",
        weights="noise f1.layers.# f21 f22 f3.layers.# f41.layers.# f42.layers.# opening update",
    ),
]
