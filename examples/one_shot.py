"""Learn from the digits 0 to 5, then tell 6, 7, 8 and 9 apart from one example of each."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from skgmn import GMNClassifier
from skgmn.datasets import few_shot_episodes

X, y = load_digits(return_X_y=True)
base = GMNClassifier(random_state=0).fit(X[y < 6], y[y < 6])

X_new, y_new = X[y >= 6], y[y >= 6]
episodes = few_shot_episodes(y_new, n_way=4, n_shot=1, n_query=50, n_episodes=100, random_state=0)

for name, model in {
    "nearest neighbour": KNeighborsClassifier(1),
    "GMNClassifier": GMNClassifier(pretrained=base),
    "GMNClassifier, transductive": GMNClassifier(pretrained=base, transductive=True),
}.items():
    print(f"{name:28} {cross_val_score(model, X_new, y_new, cv=episodes).mean():.1%}")
