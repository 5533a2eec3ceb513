START = """
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
"""


def test_sizes(project):
    source = """
iris = datasets.load_iris()
a, b, c, d = train_test_split(iris.data, iris["target"], test_size=0.21)
train, labels = torch.tensor(StandardScaler().fit_transform(a)), torch.tensor(d)
first, second = train_test_split(torch.zeros(10, 2))
made = torch.tensor(datasets.make_classification(50, n_features=7)[0])
"""
    assert project.shapes(START + source) == {
        "train": "[118, 4]",
        "labels": "[32]",
        "first": "[7, 2]",
        "second": "[3, 2]",
        "made": "[50, 7]",
    }


def test_dtype_and_classes(expect):
    source = """
x, y = datasets.load_wine(return_X_y=True)  # cause
x, _, y, _ = train_test_split(StandardScaler().fit_transform(x), y)
scores = nn.Linear(13, 2)(torch.from_numpy(x))  # error: input-dtype
F.cross_entropy(scores, torch.from_numpy(y))  # error: target-class-range
"""
    expect(START + source, real=False)


def test_an_absent_file_is_not_claimed(expect):
    source = """
import pandas as pd
x, _ = train_test_split(StandardScaler().fit_transform(pd.read_csv("a.csv").values))
nn.Linear(5, 2)(torch.tensor(x))
"""
    expect(START + source, real=False)
