"""Which of ten measurements predict how diabetes progresses? (Data of Efron et al. 2004.)"""

from sklearn.datasets import load_diabetes

import l0glm

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
tuning = l0glm.tune(X, y)  # a path of penalties, scored by the default criterion
fit = tuning.best

print(tuning, end="\n\n")
print(fit.summary())
print("\nPredictions for the first three patients:", fit.predict(X[:3]).round(1))
