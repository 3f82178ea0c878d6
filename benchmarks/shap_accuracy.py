"""RMS error of `eqgen.explain`'s SHAP values for a network on `concrete`, against exact ones on the full background."""

import numpy as np
import pandas as pd
import shap

import eqgen
from eqgen.core.arrays import FloatArray
from eqgen.surrogates.surrogate import fit_model

ROWS = slice(None, None, 50)


def main() -> None:
    dataset = eqgen.read_table("concrete").tests("f_c")
    model, X = fit_model("log-network", dataset), dataset.X.to_numpy()

    def predict(rows: FloatArray) -> FloatArray:
        return model.predict(pd.DataFrame(rows, columns=dataset.X.columns))

    exact = shap.ExactExplainer(predict, shap.maskers.Independent(X, len(X)))(X[ROWS], silent=True).values
    estimates = {"shap's default": shap.Explainer(predict, X)(X[ROWS], silent=True).values}
    for effort in (1, 10):
        estimates[f"effort={effort}"] = eqgen.explain(model, dataset.X, effort=effort).shap_values.to_numpy()[ROWS]
    for label, values in estimates.items():
        print(f"{label:16}{np.linalg.norm(values - exact) / np.linalg.norm(exact):6.1%}")


if __name__ == "__main__":
    main()
