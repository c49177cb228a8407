"""The wide menu of models from which the portfolio is chosen. Each takes prepared columns."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from trynext.models import AdaptiveKernelClassifier, AdaptiveKernelRegressor, Brief, Splines
from trynext.models.named import linear, on_scaled_target
from trynext.pipelines.boosting import boosting
from trynext.pipelines.penalty import penalty_setting


def wide_menu(classes: int, rows: int, width: int) -> dict[str, Any]:
    classify = classes > 0

    def line(alpha: float) -> Any:
        return linear(classify).set_params(**(penalty_setting(alpha) if classify else {"alpha": alpha}))

    def svm(C: float, gamma: float) -> Any:
        if classify:
            return CalibratedClassifierCV(SVC(C=C, gamma=gamma / width), cv=2, ensemble=False)
        return on_scaled_target(SVR(C=C, gamma=gamma / width, epsilon=0.2, tol=0.01))

    def network(**settings: Any) -> Any:
        model = Brief((MLPClassifier if classify else MLPRegressor)(solver="lbfgs", **settings))
        return model if classify else on_scaled_target(model)

    def on_ranks(model: Any) -> Any:
        return make_pipeline(QuantileTransformer(n_quantiles=50), StandardScaler(), model)

    def trees(number: int, rate: float, leaves: int, **settings: Any) -> Any:
        if classes > 8:
            number, rate, settings = 60, 0.15, settings | {"min_child_weight": 0.01, "reg_lambda": 0.1}
        return boosting(classify, n_estimators=number, learning_rate=rate, num_leaves=leaves, n_jobs=1, **settings)

    kernel = AdaptiveKernelClassifier if classify else AdaptiveKernelRegressor
    extra = ExtraTreesClassifier if classify else ExtraTreesRegressor
    forest = RandomForestClassifier if classify else RandomForestRegressor
    few, many, leaves = width <= 12, min(max(rows // 5, 150), 300), min(max(20, rows // 300), 80)
    sampled = {"min_child_samples": 8, "colsample_bytree": 0.7 if few else 0.5, "subsample": 0.8, "subsample_freq": 1}
    small = {"hidden_layer_sizes": (32,), "activation": "tanh", "alpha": 1.0, "max_iter": 70}
    menu = {
        **{f"line {alpha:g}": line(alpha) for alpha in (250, 25, 2.5, 0.25)},
        "splines": make_pipeline(Splines(), line(3)),
        "splines, stiff": make_pipeline(Splines(4), line(25)),
        "kernel, smooth with trees": kernel(pieces=3, trees=40, smooth=True, random_state=1),
        "small tree": (DecisionTreeClassifier if classify else DecisionTreeRegressor)(
            max_leaf_nodes=16, min_samples_leaf=10
        ),
        "neighbors": (KNeighborsClassifier if classify else KNeighborsRegressor)(10, weights="distance"),
        "small trees, quick": trees(100, 0.1, 5, colsample_bytree=0.6, min_child_samples=10),
        "kernel": kernel(),
        "kernel, quick": kernel(pieces=3, trees=0, effort=0.4),
        "kernel, smooth": kernel(pieces=0, trees=0, effort=0.6, smooth=True),
        "svm 10": svm(10, 1),
        "svm on ranks": on_ranks(svm(1.5, 0.5)),
        "network": network(**small),
        "network, relu": network(hidden_layer_sizes=(32,), alpha=5.0, max_iter=50),
        "extra trees, quick": extra(40, max_features=0.7 if few else 0.33, min_samples_leaf=2),
    }
    if classes <= 8:
        random = {"extra_trees": True, "min_child_samples": 5}
        lines = {"linear_tree": True, "linear_lambda": 3, "extra_trees": True, "min_child_samples": 15}
        fine = {"min_child_samples": 2, "min_data_in_bin": 1, "reg_lambda": 3, "reg_alpha": 0.3}
        menu |= {
            "boosting": trees(many, round(12 / many, 2), leaves, **sampled),
            "boosting, quick": trees(100, 0.07, leaves, **sampled),
            "random cuts": trees(150, 0.08, leaves // 2, colsample_bytree=0.7, **random),
            "linear leaves": trees(100, 0.1, max(6, rows // 250), **lines),
            "fine cuts": trees(150, 0.12, max(6, rows // 1_500), colsample_bytree=0.6 if few else 0.3, **fine),
            "linear leaves, few": trees(80, 0.08, 3, **lines),
            "stumps": trees(150, 0.2, 2, min_child_samples=10),
            "forest": forest(40, max_features=0.4, min_samples_leaf=4),
        }
    if classify:
        menu["linear discriminant"] = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05)
        menu |= {f"quadratic {reg:g}": QuadraticDiscriminantAnalysis(reg_param=reg) for reg in (0.002, 0.05, 0.4)}
    return menu
