"""What is stored of `GenerativeMarkovOrderer`."""

from skgmn._persist.record import Record

RECORDS = [
    Record(
        "GenerativeMarkovOrderer",
        "_ordering.estimator.GenerativeMarkovOrderer",
        """n_features_in_ feature_names_in_ method_ n_iter_ history_ log_likelihood_
        order_ position_ progress_ confidence_ duplicate_of_
        reliability_ position_interval_ labels_ branch_ branch_parents_ fate_proba_ tip_names_
        sequence_reliability_ _breaks metric_ _model _longest _dated _calendar=_dating""",
    ),
    Record(
        "model", "_ordering.meta.model.Model", "method space scaling chain trail correction novelty recipe"
    ),
    Record("recipe", "_data.preparation.Recipe", "labels roots total centre spread place shape"),
    Record("trail", "_transition.trail.Trail", "components points previous low high gap pixels"),
    Record(
        "batch correction",
        "_ordering.batches.correction.Correction",
        "projection centre names offsets points labels",
    ),
    Record("batch projection", "_ordering.batches.correction.Projection", "power axes unit offset reduced"),
    Record("breaks", "_ordering.sequence.Breaks", "rows kept lost"),
    Record("space", "_ordering.space.Space", "name filler metric flicker shape mender"),
    Record("frame mender", "_geometry.damage.mender.FrameMender", "canvas blanks steadier wrecks"),
    Record("table mender", "_geometry.damage.mender.TableMender", "scaling noisy wrecks"),
    Record("canvas", "_geometry.damage.canvas.Canvas", "shape size low high"),
    Record(
        "wrecks",
        "_geometry.damage.wrecks.Wrecks",
        "references parts steps n_sources wild least_spike alien most_wild ridge blanks",
    ),
    Record("blanks", "_geometry.damage.blanks.Blanks", "level least_area most_frames glance n_compared"),
    Record("optics", "_geometry.damage.tangents.Optics", "sigma stride focus ridge faintest rounds levels"),
    Record("steadier", "_geometry.damage.steadying.Steadier", "families learnt references margin optics"),
    Record("noisy columns", "_geometry.damage.columns.NoisyColumns", "columns centres weight"),
    Record("filler", "_data.missing.Filler", "references counts n_neighbours ridge"),
    Record("flicker", "_geometry.flicker.Flicker", "pixels quantiles mean contrast faintest"),
    Record("embedding", "_geometry.embedding.Embedding", "power offsets axes"),
    Record("hellinger", "_geometry.metrics.Hellinger", ""),
    Record("precomputed", "_geometry.metrics.Precomputed", "landmarks embedding"),
    Record("pairwise", "_geometry.metrics.Pairwise", "metric options landmarks embedding"),
    Record("overlap", "_geometry.overlap.Overlap", "album=index own squares embedding"),
    Record("album", "_geometry.overlap.PhotoIndex", "shape matcher keypoints words shortlist"),
    Record("keypoints", "_geometry.keypoints.Keypoints", "poses descriptors"),
    Record(
        "matcher", "_geometry.keypoints.Matcher", "area most_zoom n_keypoints contrast tolerance same_spot"
    ),
    Record(
        "path chain",
        "_ordering.methods.path.chain.PathChain",
        "transition settings several timed anchors crowd=many",
    ),
    Record(
        "curve chain",
        "_ordering.methods.curve.chain.CurveChain",
        "transition settings curve sign origin keys positions progress",
    ),
    Record(
        "tree chain", "_ordering.methods.tree.chain.TreeChain", "transition settings tree distances positions"
    ),
    Record(
        "tree",
        "_ordering.methods.tree.tree.Tree",
        "power axes offset skeleton distances labels parents births fates",
    ),
    Record("forest", "_ordering.methods.tree.forest.Forest", "power axes offset trees parents births"),
    Record("skeleton", "_ordering.methods.tree.skeleton.Skeleton", "nodes parents"),
    Record(
        "paper chain", "_ordering.methods.paper.PaperChain", "transition settings directed components anchors"
    ),
    Record("mixture chain", "_ordering.meta.mixture.MixtureChain", "chains landmarks settings"),
    Record("landmarks", "_geometry.landmarks.Landmarks", "components points labels"),
    Record("novelty", "_geometry.novelty.Novelty", "as_shares buckets signs points limit"),
    Record("dating", "_ordering.hints.dating.Dating", "units power landmarks size labels scales margin warp"),
    Record("time warp", "_ordering.hints.warp.Warp", "times"),
    Record(
        "time scale",
        "_ordering.hints.time_scale.TimeScale",
        "process closed centre spread ranges limits quantile mix miss n_analogues sharpness",
    ),
    Record(
        "time process",
        "_ordering.hints.regression.GaussianProcess",
        "places points targets blur weights slow fast",
    ),
    Record(
        "calendar", "_ordering.hints.stored_dating.TimeRegression", "units landmarks dated weights margin"
    ),
    Record("time units", "_data.times.Units", "dtype names"),
    Record(
        "dated rows",
        "_ordering.hints.stored_dating.DatedRows",
        "labels positions points times sign n_neighbours",
    ),
    Record("curve", "_ordering.methods.curve.fitting.Curve", "power axes offset nodes cyclic overshoot"),
    Record(
        "anchors",
        "_ordering.methods.anchors.Anchors",
        "points positions progress following all_links n_corners",
    ),
    Record(
        "chain settings",
        "_common.settings.Settings",
        """cyclic distribution seed n_components hidden_layer_sizes dropout learning_rate max_iter tol
        latent_dim sigma batch_size batch_overlap batch_steps""",
    ),
    *(
        Record(
            f"{name.lower()} transition",
            f"_transition.step.{name}Transition",
            """n_features n_components distribution hidden n_modes dropout n_knots
        soft_limit scale_range outside_tail certainty tie""",
            weights="""mean axes reach stride momentum first_drift drift knots lead
        heads.#.network.hidden.layers.# heads.#.network.output
        heads.#.log_tail heads.#.factor heads.#.outside_scale heads.#.centre heads.#.gain""",
        )
        for name in ("Step", "Branching")
    ),
]
